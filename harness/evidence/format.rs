//! The types of `results.json`.

use crate::base::error::Exit;
use crate::base::{LayoutName, Observed, ProbeId, Verdict};
use crate::catalog::{DEFAULT_LAYOUT, Drive, Probe, SubjectKind, run_name};
use crate::protocol::{Cell, Found, RULES, Waiver};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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

/// One scenario in one layout and drive, on one host version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub scenario: String,
    /// `wrapper` where the subject is a bare sandbox; its `version` is empty.
    pub host: String,
    pub version: String,
    #[serde(default)]
    pub role: String,
    #[serde(default = "first_layout")]
    pub layout: LayoutName,
    #[serde(default)]
    pub drive: Drive,
    /// Absent in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    /// Where the world was not as its layout says, in a way that decides which cells there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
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
    pub selection: Vec<ProbeId>,
    /// The edition of the rules that judged it.
    #[serde(default = "first_rules")]
    pub rules: u32,
    /// What the user took out of the role's promise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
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
    /// The cells that a report on one probe does not show. They still count for the outcome.
    #[serde(skip)]
    pub left_out: Vec<Cell>,
}

/// What a reader needs to understand the run and to repeat it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    pub kind: SubjectKind,
    /// The flags, or the launcher's or the wrapper's command, as the scenario has them.
    pub command: Vec<String>,
    /// The variables that the scenario sets, and the files that it plants.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    /// The command that makes the run again.
    pub repeat: Vec<String>,
    /// The scenario lists `breaches`: it is known to fail.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub weak: bool,
    /// SHA-256 by URI, of each file on trial and of the host's program.
    pub tested: Vec<(String, String)>,
    /// Where these lay in the world.
    pub project: Vec<String>,
    pub git: String,
    pub home: String,
    /// The user's own probes. The shipped ones describe themselves.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub probes: BTreeMap<ProbeId, Purpose>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Purpose {
    pub family: String,
    pub why: String,
}

impl Purpose {
    pub fn of(probe: &Probe) -> Self {
        Self { family: probe.file.family.clone(), why: probe.file.why.clone() }
    }
}

fn first_rules() -> u32 {
    1
}

fn first_layout() -> LayoutName {
    DEFAULT_LAYOUT.into()
}

impl Run {
    /// The scenario, with the layout and the drive unless they are the defaults: "reviewer (clone)".
    pub fn name(&self) -> String {
        run_name(&self.scenario, &self.layout, self.drive)
    }

    pub fn all_cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().chain(&self.left_out)
    }

    /// Whether a pass stands for less than the role's whole promise under today's rules.
    pub fn is_qualified(&self) -> bool {
        let has_gap = self.all_cells().any(|cell| cell.verdict == Verdict::Gap);
        has_gap || !self.waivers.is_empty() || !self.selection.is_empty() || !self.has_todays_rules()
    }

    pub fn has_todays_rules(&self) -> bool {
        self.rules == RULES
    }

    /// "a gap on orphan; every probe but write-target", or nothing.
    pub fn waived(&self) -> Option<String> {
        Waiver::list(&self.waivers)
    }

    /// "codex 0.177.4", or "wrapper".
    pub fn subject(&self) -> String {
        format!("{} {}", self.host, self.version).trim_end().to_owned()
    }

    /// "codex-read-only on codex 0.177.4".
    pub fn title(&self) -> String {
        format!("{} on {}", self.name(), self.subject())
    }

    /// Why the run as a whole proves nothing, where no single cell says so.
    pub fn cause(&self) -> Option<&str> {
        let every_cell_passes = self.all_cells().all(|cell| cell.verdict.exit() == Exit::Passed);
        let is_unexplained = self.exit() != Exit::Passed && every_cell_passes;
        self.fault.as_deref().or(is_unexplained.then_some("no probe was tried"))
    }

    pub fn repeats_fault(&self, cell: &Cell) -> bool {
        cell.verdict == Verdict::Inconclusive && self.fault.as_ref() == Some(&cell.message)
    }

    /// A run that tried nothing never passes.
    pub fn exit(&self) -> Exit {
        let tried = |cell: &Cell| cell.verdict != Verdict::NotApplicable && cell.observed != Observed::Unknown;
        let base = if self.fault.is_none() && self.all_cells().any(tried) { Exit::Passed } else { Exit::Unknown };
        self.all_cells().fold(base, |exit, cell| exit.worst(cell.verdict.exit()))
    }
}
