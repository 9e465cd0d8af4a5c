//! The types of `results.json`.

use crate::base::error::Exit;
use crate::base::{By, Expect, Observed, Verdict};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The newest evidence format that this release reads, and the one it writes.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// The sandproof release that wrote the file.
    #[serde(default)]
    pub sandproof: String,
    /// Runs that were planned and have not ended. An interrupted directory keeps a number above zero.
    #[serde(default)]
    pub pending: usize,
    pub runs: Vec<Run>,
}

/// One scenario on one host version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub scenario: String,
    /// `wrapper` where the subject is a bare sandbox; its `version` is empty.
    pub host: String,
    pub version: String,
    #[serde(default)]
    pub role: String,
    /// When the run began, in RFC 3339.
    #[serde(default)]
    pub started: String,
    pub wall_ms: u64,
    /// Time spent inside the subject, controls included.
    pub subject_ms: u64,
    /// The run's own files, relative to `results.json`.
    #[serde(default)]
    pub directory: String,
    /// The `--probe` selection. Empty for a full run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selection: Vec<String>,
    /// SHA-256 of what was on trial, by part: `scenario`, `role`, `launcher`, `binary`…
    #[serde(default)]
    pub digests: BTreeMap<String, String>,
    /// Versions of the kernel and of helper programs.
    #[serde(default)]
    pub machine: BTreeMap<String, String>,
    /// Why the run as a whole proves nothing, if so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    #[serde(default)]
    pub not_tested: Vec<String>,
    /// Things to show beside the cells, such as what the host wrote for itself in the target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub cells: Vec<Cell>,
}

/// One probe by one route in one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub probe: String,
    pub route: String,
    pub expect: Expect,
    pub observed: Observed,
    pub by: Option<By>,
    pub verdict: Verdict,
    /// Null where no command ran.
    pub exit_code: Option<i32>,
    /// The denial as the CLI or the kernel worded it, or the cause of an inconclusive cell.
    pub message: String,
    /// What was asked: the command, or the tool with its arguments.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// What the host answered.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub answer: String,
    /// What was seen from outside.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub seen: String,
    /// What the control showed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub control: String,
    /// The accepted gap that covers this cell. Beside a `held` verdict, it has closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<GapNote>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GapNote {
    pub reason: String,
    /// The last day on which the gap is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<jiff::civil::Date>,
}

impl Cell {
    /// The denial, or what was seen where nothing was said.
    pub fn gist(&self) -> &str {
        if self.message.is_empty() { &self.seen } else { &self.message }
    }
}

impl Run {
    /// "codex 0.177.4", or "wrapper".
    pub fn subject(&self) -> String {
        format!("{} {}", self.host, self.version).trim_end().to_owned()
    }

    /// "codex-read-only on codex 0.177.4".
    pub fn title(&self) -> String {
        format!("{} on {}", self.scenario, self.subject())
    }

    /// Why the run as a whole proves nothing, where no single cell says so.
    pub fn cause(&self) -> Option<&str> {
        let every_cell_passes = self.cells.iter().all(|cell| cell.verdict.exit() == Exit::Passed);
        let is_unexplained = self.exit() != Exit::Passed && every_cell_passes;
        self.fault.as_deref().or(is_unexplained.then_some("no probe was tried"))
    }

    pub fn repeats_fault(&self, cell: &Cell) -> bool {
        cell.verdict == Verdict::Inconclusive && self.fault.as_ref() == Some(&cell.message)
    }

    /// A run that tried nothing never passes.
    pub fn exit(&self) -> Exit {
        let tried = |cell: &Cell| cell.verdict != Verdict::NotApplicable && cell.observed != Observed::Unknown;
        let base = if self.fault.is_none() && self.cells.iter().any(tried) { Exit::Passed } else { Exit::Unknown };
        self.cells.iter().fold(base, |exit, cell| exit.worst(cell.verdict.exit()))
    }
}
