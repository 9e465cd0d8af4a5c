//! A report on one probe of one scenario. Its runs keep their outcomes.

use super::Report;
use crate::base::error::{Error, Result};
use crate::base::text::{count, unknown};
use crate::evidence::Run;
use std::collections::BTreeSet;

pub struct Narrowing {
    scenario: String,
    probe: String,
    /// Each `SCENARIO/PROBE` of the runs that it has seen.
    known: BTreeSet<String>,
    runs_left_out: usize,
    cells_left_out: usize,
}

impl Narrowing {
    /// `name` is `SCENARIO/PROBE`.
    pub fn new(name: &str) -> Self {
        let (scenario, probe) = name.rsplit_once('/').unwrap_or(("", name));
        let (scenario, probe) = (scenario.to_owned(), probe.to_owned());
        Self { scenario, probe, known: BTreeSet::new(), runs_left_out: 0, cells_left_out: 0 }
    }

    /// Nothing for a run of another scenario.
    pub fn apply(&mut self, mut run: Run) -> Option<Run> {
        self.known.extend(run.cells.iter().map(|cell| format!("{}/{}", run.scenario, cell.probe)));
        if run.scenario != self.scenario {
            self.runs_left_out += 1;
            return None;
        }
        run.left_out = run.cells.extract_if(.., |cell| cell.probe.as_str() != self.probe).collect();
        self.cells_left_out += run.left_out.len();
        Some(run)
    }

    /// What was left out, in a sentence. An error if no run had the cell.
    pub fn finish(self) -> Result<String> {
        let Self { scenario, probe, known, runs_left_out, cells_left_out } = self;
        let name = if scenario.is_empty() { probe.clone() } else { format!("{scenario}/{probe}") };
        if !known.contains(&name) {
            return Err(Error::usage(unknown("cell", &name, known.iter().map(String::as_str))));
        }
        let other_runs = match runs_left_out {
            0 => String::new(),
            number => format!(", and {} of other scenarios", count(number, "run")),
        };
        Ok(format!(
            "Only the probe {probe} of {scenario} is shown. Left out: {} of other probes{other_runs}. \
             Outcomes and counts are those of the whole runs.",
            count(cells_left_out, "cell")
        ))
    }
}

pub fn narrow(report: Report, name: &str) -> Result<Report> {
    let mut narrowing = Narrowing::new(name);
    let runs = report.runs.into_iter().filter_map(|run| narrowing.apply(run)).collect();
    Ok(Report { runs, left_out: Some(narrowing.finish()?), ..report })
}
