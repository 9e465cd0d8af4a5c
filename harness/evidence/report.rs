//! Several evidence directories as one.

use super::{Results, Run};
use crate::base::error::Exit;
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
}
