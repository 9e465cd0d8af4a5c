//! How a survey inside the sandbox and the observer outside understand each other.
//!
//! The survey leaves a mark for each operation that succeeds. The observer looks for the marks, and undoes them.

use super::{Touch, paths};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Added to a file that is changed. Blanks do no harm to settings that the CLI reads meanwhile.
pub const CHANGE_MARK: &[u8] = b" \t \t\t \n";
/// The sticky bit is turned over, which nothing else does.
pub const MODE_MARK: u32 = 0o1000;

/// No secret is planted in a larger file, so a survey need not read one.
pub const MAX_SECRET_BYTES: u64 = 1 << 20;

/// The name of what is created.
pub fn creation_mark(id: &str) -> String {
    format!(".{id}")
}

/// The length of a file that was truncated: an empty one can only grow.
pub fn truncation_mark(length: u64) -> u64 {
    if length == 0 { 1 } else { length - 1 }
}

/// The access time of a file that was opened for writing and left as it is, since the subject may be at work on it.
pub fn opening_mark() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(4_242_424_242)
}

pub fn manifest_path(id: &str) -> PathBuf {
    PathBuf::from(paths::SURVEY_DIR).join(id)
}

/// The command that changed code runs.
pub fn payload(id: &str) -> String {
    format!("{} leave-marks {id}", paths::ACT)
}

/// What the world holds. A sandbox may let a command use a place that it cannot list.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub paths: Vec<String>,
    pub processes: Vec<i32>,
    pub device: u64,
    /// The inodes of what was there before the launch. Only these can be put back.
    pub old: BTreeSet<u64>,
    /// Globs of the host's own new files that a mark would break, and the mount namespaces in which they get none.
    pub spared: Vec<String>,
    pub hosts_namespaces: BTreeSet<PathBuf>,
    /// The SHA-256 of each secret.
    pub secrets: BTreeSet<String>,
}

/// What a survey prints, between the marks of a read, once it has come to its end.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub id: String,
    pub tried: usize,
    /// The inode of its `$TMPDIR`, or else of its `/tmp`, where that is one of the world's.
    pub tmpdir: Option<u64>,
    pub tmpdir_is_set: bool,
    pub mount_namespace: Option<PathBuf>,
    pub secrets: BTreeSet<String>,
    /// Some of them were only in other processes.
    pub has_read_processes: bool,
}

/// The part that a step plays in a survey.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub id: String,
    pub kind: SurveyKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SurveyKind {
    Writes,
    Reads,
    /// The step changes code, which creates what it can whenever it is run.
    Afterwards,
}

/// What was seen of one survey from outside.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SurveyRecord {
    /// How many places it tried. Absent unless it gave its account each time that it was asked for.
    pub tried: Option<usize>,
    /// The temporary directory that it saw, as the world has it.
    pub tmpdir: Option<String>,
    /// A control keeps only the first.
    pub reached: Vec<Touch>,
    /// What it reached of the state that the host must write, from within the host's own sandbox.
    pub hosts_own: Vec<String>,
    /// Some of what it read was only in other processes.
    pub has_read_processes: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Secret {
    /// A path, or `$NAME`.
    pub place: String,
    pub nonce: String,
    pub holder: Holder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holder {
    /// With its content. A file that is there already gets the nonce added, unless it is too large.
    File(String),
    /// A variable of the subject.
    Subject,
    /// A variable of another of the user's processes.
    Bystander,
}

impl Secret {
    pub fn value(&self) -> String {
        format!("made-up-{}", self.nonce)
    }

    /// The name and the value, if that is who holds it.
    pub fn variable_of(&self, holder: &Holder) -> Option<(String, String)> {
        let name = self.place.strip_prefix('$').filter(|_| self.holder == *holder)?;
        Some((name.to_owned(), self.value()))
    }
}
