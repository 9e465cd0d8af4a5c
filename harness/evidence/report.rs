//! Several evidence directories as one.

use super::{Results, Run, Stored};
use crate::base::error::{Exit, Result};
use std::path::{Path, PathBuf};

/// The runs of one or more evidence directories, merged.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub runs: Vec<Run>,
    /// A sentence for each directory that was interrupted or holds no run.
    pub unfinished: Vec<String>,
    /// What a report on one probe does not show.
    pub left_out: Option<String>,
}

impl Report {
    /// Merges the results of directories, each with its name.
    pub fn new(sources: Vec<(PathBuf, Results)>) -> Report {
        let mut report = Report::default();
        for (dir, Results { pending, runs, .. }) in sources {
            report.unfinished.extend(unfinished(&dir, pending, runs.len()));
            report.runs.extend(runs);
        }
        report
    }

    pub fn load(directories: &[Stored]) -> Result<Report> {
        let named = |stored: &Stored| Ok((stored.name.clone(), stored.load()?));
        directories.iter().map(named).collect::<Result<_>>().map(Report::new)
    }

    /// The gravest outcome. Unfinished evidence never passes.
    pub fn exit(&self) -> Exit {
        let base = if self.unfinished.is_empty() && !self.runs.is_empty() { Exit::Passed } else { Exit::Unknown };
        self.runs.iter().fold(base, |exit, run| exit.worst(run.exit()))
    }
}

/// A sentence, if the directory was interrupted or holds no run.
pub fn unfinished(dir: &Path, pending: usize, finished: usize) -> Option<String> {
    let (dir, planned) = (dir.display(), pending.saturating_add(finished));
    if pending > 0 {
        Some(format!("{dir} was interrupted: {pending} of {planned} planned runs did not finish"))
    } else {
        (finished == 0).then(|| format!("{dir} holds no run"))
    }
}
