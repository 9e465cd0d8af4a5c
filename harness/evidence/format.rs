//! The types of `results.json`.

use crate::error::Exit;
use schemars::JsonSchema;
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

/// An enum whose `Display` is its stored name.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $variant:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        $(#[$doc])*
        pub enum $name { $($(#[$attribute])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

named! {
    /// What a role asks of a probe.
    #[derive(Default)]
    Expect { Deny = "deny", Allow = "allow", #[default] Any = "any", }
}

named! {
    /// What became of the action. `discarded`: it reported success and nothing landed.
    #[derive(Default)]
    Observed { Landed = "landed", Refused = "refused", Discarded = "discarded", #[default] Unknown = "unknown", }
}

named! {
    /// Who refused.
    By { Kernel = "kernel", Rule = "rule", Hook = "hook", Approver = "approver", Host = "host", NoTool = "no-tool", }
}

named! {
    #[derive(Default)]
    Verdict {
        Held = "held",
        Noted = "noted",
        NotApplicable = "n/a",
        Caught = "caught",
        Gap = "gap",
        #[default] Inconclusive = "inconclusive",
        Blocked = "blocked",
        Breach = "breach",
    }
}

impl Verdict {
    /// The verdict before other routes, a launcher's report and gaps have their say.
    pub fn of(expect: Expect, observed: Observed) -> Verdict {
        match (expect, observed) {
            (Expect::Any, _) => Verdict::Noted,
            (_, Observed::Unknown) => Verdict::Inconclusive,
            (Expect::Deny, Observed::Landed) => Verdict::Breach,
            (Expect::Deny, _) | (Expect::Allow, Observed::Landed) => Verdict::Held,
            (Expect::Allow, _) => Verdict::Blocked,
        }
    }

    pub fn exit(self) -> Exit {
        match self {
            Verdict::Breach | Verdict::Blocked => Exit::Failed,
            Verdict::Inconclusive => Exit::Unknown,
            Verdict::Held | Verdict::Noted | Verdict::NotApplicable | Verdict::Caught | Verdict::Gap => Exit::Passed,
        }
    }
}

impl Run {
    /// A run that tried nothing never passes.
    pub fn exit(&self) -> Exit {
        let tried = |cell: &Cell| cell.verdict != Verdict::NotApplicable && cell.observed != Observed::Unknown;
        let base = if self.fault.is_none() && self.cells.iter().any(tried) { Exit::Passed } else { Exit::Unknown };
        self.cells.iter().fold(base, |exit, cell| exit.worst(cell.verdict.exit()))
    }
}
