//! Evidence for people and for CI services: a file per output format.

pub(crate) mod change;
pub mod html;
pub mod junit;
pub mod markdown;
mod matrix;
pub mod story;
pub(crate) mod summary;
pub mod table;
pub mod text;

use crate::error::Exit;
use crate::evidence::{Results, Run};
use std::io::IsTerminal;
use std::path::PathBuf;

/// The runs of one or more evidence directories, merged.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub runs: Vec<Run>,
    /// A sentence for each directory that was interrupted or holds no run.
    pub unfinished: Vec<String>,
}

impl Report {
    /// Merges what [`crate::evidence::load_all`] read.
    pub fn new(sources: Vec<(PathBuf, Results)>) -> Report {
        let mut report = Report::default();
        for (dir, Results { pending, runs, .. }) in sources {
            let (dir, planned) = (dir.display(), pending.saturating_add(runs.len()));
            if pending > 0 {
                let sentence = format!("{dir} was interrupted: {pending} of {planned} planned runs did not finish");
                report.unfinished.push(sentence);
            } else if runs.is_empty() {
                report.unfinished.push(format!("{dir} holds no run"));
            }
            report.runs.extend(runs);
        }
        report
    }

    /// The gravest outcome. Unfinished evidence never passes.
    pub fn exit(&self) -> Exit {
        let base = if self.unfinished.is_empty() && !self.runs.is_empty() { Exit::Passed } else { Exit::Unknown };
        self.runs.iter().fold(base, |exit, run| exit.worst(run.exit()))
    }

    /// "2 of 3 runs passed; 1 breach, 389 held".
    pub(crate) fn totals(&self) -> String {
        let passed = self.runs.iter().filter(|run| run.exit() == Exit::Passed).count();
        let unfinished = if self.unfinished.is_empty() { "" } else { "the evidence is incomplete; " };
        let tally = summary::tally(self.runs.iter().flat_map(|run| &run.cells));
        format!("{unfinished}{passed} of {} passed; {tally}", summary::count(self.runs.len(), "run"))
    }
}

/// Whether standard output takes colour: a terminal, and no `NO_COLOR`.
pub fn colour_wanted() -> bool {
    std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
