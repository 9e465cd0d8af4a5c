//! Judges a run's observations again, and names what differs from its entry in `results.json`.

use crate::base::error::Exit;
use crate::evidence::change::matched;
use crate::evidence::{Cell, RESULTS_FILE, Run};
use crate::judge::{self, Judgement};
use crate::protocol::stored::OBSERVATIONS_FILE;

#[derive(Debug)]
pub struct Difference {
    /// Never a pass, and a failure where either reading is one.
    pub exit: Exit,
    pub text: String,
}

#[derive(Debug)]
pub enum Audit {
    /// No judge of theirs is kept.
    OlderRules,
    Judged(Vec<Difference>),
}

pub fn audit(run: &Run, observations_json: &[u8]) -> Audit {
    let doubt = |text: String| Difference { exit: Exit::Unknown, text };
    let observations = match judge::read(observations_json) {
        Ok(Some(observations)) => observations,
        Ok(None) if !run.has_todays_rules() => return Audit::OlderRules,
        Ok(None) => {
            return Audit::Judged(vec![doubt(format!(
                "{OBSERVATIONS_FILE} is older than the rules that {RESULTS_FILE} names"
            ))]);
        }
        Err(error) => return Audit::Judged(vec![doubt(format!("{OBSERVATIONS_FILE} cannot be judged: {error}"))]),
    };
    let Judgement { cells, fault, .. } = judge::judge(&observations);
    let mut differences = differing_cells(&run.cells, &cells);
    let release = observations.brief.release.as_ref();
    let is_same_release = release.map_or(run.version.is_empty(), |release| {
        release.host == run.host && release.version.to_string() == run.version
    });
    for (part, agrees) in [
        ("release", is_same_release),
        ("layout", run.layout == observations.brief.layout),
        ("drive", run.drive == observations.brief.drive),
        ("rules", run.rules == observations.rules),
        ("fault", run.fault == fault),
        ("waivers", run.waivers == observations.terms.waivers),
    ] {
        if !agrees {
            differences.push(doubt(format!("{RESULTS_FILE} and {OBSERVATIONS_FILE} differ in the run's {part}")));
        }
    }
    Audit::Judged(differences)
}

fn differing_cells(stored: &[Cell], judged: &[Cell]) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (key, stored, judged) in matched(stored, judged).into_iter().filter(|(_, stored, judged)| stored != judged) {
        let exit =
            [stored, judged].into_iter().flatten().fold(Exit::Unknown, |exit, cell| exit.worst(cell.verdict.exit()));
        let [stored, judged] = [stored, judged].map(|cell| cell.map_or("no such cell", |cell| cell.verdict.as_str()));
        let details = if stored == judged { " with other details" } else { "" };
        let text = format!("{key}: {RESULTS_FILE} says {stored}, but {OBSERVATIONS_FILE} gives {judged}{details}");
        differences.push(Difference { exit, text });
    }
    differences
}
