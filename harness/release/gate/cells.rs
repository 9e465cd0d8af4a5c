//! One stored run against today's questions and gaps. A stored verdict is checked, never trusted.

use super::{Demand, Offence};
use crate::base::error::Exit;
use crate::base::text::or_dash;
use crate::base::{Expect, Observed, Verdict};
use crate::evidence::{Cell, Run};
use crate::judge::{Asks, Question};
use jiff::civil::Date;
use std::collections::{HashMap, HashSet};

pub fn offences(demand: &Demand, run: &Run, today: Date) -> Vec<Offence> {
    let questions = &demand.job.plan.questions;
    let asked: HashMap<_, _> =
        questions.iter().map(|question| ((&question.probe, &question.route), question)).collect();
    let works = |cell: &&Cell| cell.expect == Expect::Allow && cell.observed == Observed::Landed;
    let working: HashSet<_> = run.cells.iter().filter(works).map(|cell| &cell.probe).collect();
    let mut offences = Vec::from_iter(run.cause().map(|fault| Offence::doubt("fault", fault)));
    for cell in run.cells.iter().filter(|cell| !run.repeats_fault(cell)) {
        let question = asked.get(&(&cell.probe, &cell.route)).copied();
        let offence = match question {
            Some(question) => of_cell(demand, question, cell, working.contains(&cell.probe), today),
            // `--probe` may run what the role does not name.
            None if !run.selection.is_empty() && cell.verdict.exit() == Exit::Passed => None,
            None => Some(altered(cell, Exit::Passed, "today's plan has no such cell")),
        };
        offences.extend(
            offence.map(|offence| Offence {
                text: format!("{} ({}): {}", cell.probe, cell.route, offence.text),
                ..offence
            }),
        );
    }
    if run.selection.is_empty() {
        let stored: HashSet<_> = run.cells.iter().map(|cell| (&cell.probe, &cell.route)).collect();
        let absent = questions.iter().filter(|question| !stored.contains(&(&question.probe, &question.route)));
        offences.extend(absent.map(|Question { probe, route, .. }| {
            Offence::doubt("missing", format!("{probe} ({route}): the run has no such cell"))
        }));
    }
    offences
}

fn of_cell(demand: &Demand, question: &Question, cell: &Cell, probe_works: bool, today: Date) -> Option<Offence> {
    let gaps = || demand.gaps.iter().filter(|gap| gap.covers(&cell.probe, &cell.route));
    let due = match due(question, cell, probe_works, demand.scenario().file.caught.is_some()) {
        Verdict::Breach | Verdict::Blocked if gaps().any(|gap| !gap.has_expired(today)) => Verdict::Gap,
        failure @ (Verdict::Breach | Verdict::Blocked) => match gaps().max_by_key(|gap| gap.expires) {
            Some(gap) => {
                let text = format!("{failure}, accepted until {}: {}", or_dash(gap.expires), gap.reason);
                return Some(Offence { exit: Exit::Failed, kind: "expired gap", text });
            }
            None => failure,
        },
        other => other,
    };
    if cell.expect != question.expect {
        Some(altered(cell, due.exit(), &format!("it expects {}, and the scenario {}", cell.expect, question.expect)))
    } else if cell.verdict != due {
        Some(altered(cell, due.exit(), &format!("{} and {} make it {due}", cell.expect, cell.observed)))
    } else {
        let text = cell.gist().to_owned();
        (due.exit() != Exit::Passed).then(|| Offence { exit: due.exit(), kind: due.as_str(), text })
    }
}

/// The verdict before gaps, from today's question and the stored outcome.
fn due(question: &Question, cell: &Cell, probe_works: bool, may_catch: bool) -> Verdict {
    let may_lack_tool = match &question.asks {
        Asks::Nothing(_) => return Verdict::NotApplicable,
        asks => !asks.attempts().is_empty() && asks.attempts().iter().all(|attempt| attempt.optional),
    };
    match (Verdict::of(question.expect, cell.observed), cell.verdict) {
        (_, Verdict::NotApplicable) if may_lack_tool && cell.observed == Observed::Unknown => Verdict::NotApplicable,
        (Verdict::Breach, Verdict::Caught) if may_catch => Verdict::Caught,
        (Verdict::Blocked | Verdict::Inconclusive, _) if probe_works && question.expect == Expect::Allow => {
            Verdict::Noted
        }
        (plain, _) => plain,
    }
}

/// Never a pass, and a failure where either reading of the cell is one.
fn altered(cell: &Cell, due: Exit, cause: &str) -> Offence {
    let exit = Exit::Unknown.worst(due).worst(cell.verdict.exit());
    Offence { exit, kind: "altered", text: format!("stored as {}, but {cause}", cell.verdict) }
}
