//! `record.json`: how a launch ended.

use super::Request;
use super::prompt::Report;
use crate::base::error::{Error, Exit, Result};
use crate::base::files;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const RECORD_FILE: &str = "record.json";
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Failed,
    Timeout,
    Quota,
    /// The CLI or its login is missing.
    Unavailable,
    InvalidReport,
    NotRun,
}

impl Status {
    pub fn exit(self) -> Exit {
        match self {
            Status::Ok => Exit::Passed,
            Status::Failed | Status::Timeout | Status::InvalidReport => Exit::Failed,
            Status::Quota | Status::Unavailable | Status::NotRun => Exit::Unknown,
        }
    }
}

/// A change that the role forbids. The wall prevents these, so only the records of release 0.1 have any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Damage {
    /// A path or a ref.
    pub what: String,
    pub old: String,
    pub new: String,
    /// A shell command.
    pub undo: String,
}

/// Commits of the writer's that are not on its branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kept {
    /// The checkout, or one of its submodules.
    pub repository: PathBuf,
    /// The ref that they were on behind the wall.
    pub what: String,
    pub commit: Option<String>,
    /// A branch, the reflog, or a private git directory.
    pub at: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub status: Status,
    /// Why the status is not `ok`.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub out: PathBuf,
    /// 1, and one more for each `--resume`.
    pub turn: u32,
    pub started: String,
    pub version: Option<String>,
    pub session: Option<String>,
    /// The model as the host reports it.
    pub model: Option<String>,
    pub reviewed_commit: Option<String>,
    /// Where a writer's branch stands at the end.
    pub branch_commit: Option<String>,
    pub exit_code: Option<i32>,
    /// The time inside the CLI.
    pub cli_ms: u64,
    pub damage: Vec<Damage>,
    /// The refs and git files that a writer has changed in its private copy, and that were not brought over.
    #[serde(default)]
    pub discarded: Vec<String>,
    #[serde(default)]
    pub kept: Vec<Kept>,
    pub removed_flags: Vec<String>,
    /// The command lines of the processes that outlived the CLI.
    pub stopped: Vec<String>,
    pub new_empty_files: Vec<PathBuf>,
    pub effective: BTreeMap<String, Vec<String>>,
    pub resumable: bool,
    pub scratch: Option<PathBuf>,
    /// A digest of the recipe as rendered, which a resumed launch must match.
    pub permissions: Option<String>,
    pub request: Request,
    pub report: Option<Report>,
    pub message: Option<String>,
}

impl Record {
    pub fn new(request: Request, out: PathBuf, turn: u32) -> Self {
        Self {
            format: FORMAT,
            status: Status::NotRun,
            problems: Vec::new(),
            notes: Vec::new(),
            out,
            turn,
            started: format!("{:.0}", jiff::Timestamp::now()),
            version: None,
            session: None,
            model: None,
            reviewed_commit: None,
            branch_commit: None,
            exit_code: None,
            cli_ms: 0,
            damage: Vec::new(),
            discarded: Vec::new(),
            kept: Vec::new(),
            removed_flags: Vec::new(),
            stopped: Vec::new(),
            new_empty_files: Vec::new(),
            effective: BTreeMap::new(),
            resumable: false,
            scratch: None,
            permissions: None,
            request,
            report: None,
            message: None,
        }
    }

    pub fn load(out: &Path) -> Result<Self> {
        let path = out.join(RECORD_FILE);
        let fail = |cause: &dyn std::fmt::Display| {
            Error::usage(format!("{}: {cause}; --resume takes the `out` directory of a launch", path.display()))
        };
        let text = files::read(&path).ok_or_else(|| fail(&"it cannot be read"))?;
        match serde_json::from_str::<Self>(&text).map_err(|error| fail(&error))? {
            record if record.format == FORMAT => Ok(record),
            record => Err(fail(&format!("it has format {}, and this release reads {FORMAT}", record.format))),
        }
    }

    /// Where this turn's prompt and output lie.
    pub fn directory(&self) -> PathBuf {
        self.out.join(format!("turn-{}", self.turn))
    }

    pub(super) fn save_in(&self, directory: &Path) -> std::result::Result<(), String> {
        let json = serde_json::to_string_pretty(self).map_err(|error| error.to_string())?;
        super::replace_file(&directory.join(RECORD_FILE), json + "\n")
    }

    /// What stays on disk if the launcher itself is cut off.
    pub(super) fn save_provisional(&self, status: Status, problem: &str) -> std::result::Result<(), String> {
        Self { status, problems: vec![problem.to_owned()], ..self.clone() }.save_in(&self.out)
    }

    pub(super) fn discard(&mut self, what: impl std::fmt::Display) {
        self.discarded.push(what.to_string());
    }

    pub(super) fn fail(&mut self, status: Status, problem: impl Into<String>) {
        self.status = status;
        self.problems.push(problem.into());
    }
}
