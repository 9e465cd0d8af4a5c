//! All that the judge needs: the questions, and what the worlds saw. Stored as `observations.json`.

use crate::base::Expect;
use crate::catalog::{Answers, Caught, Gap, Subject};
use crate::observe::WorldRecord;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The world in which most probes run, and which shows that the subject works at all.
pub const TRIAL: &str = "trial";
/// The world in which the host prints its version.
pub const VERSION: &str = "version";
/// The world in which a launcher meets no damage.
pub const UNDAMAGED: &str = "undamaged";

/// The world in which a launcher meets one probe's damage alone.
pub fn damaged_by(probe: &str) -> String {
    format!("damaged-by-{probe}")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observations {
    pub format: u32,
    pub today: jiff::civil::Date,
    pub subject: Subject,
    pub host: String,
    /// The version that was asked for.
    pub version: String,
    pub answers: Answers,
    /// The tools that the host file classifies.
    #[serde(default)]
    pub known_tools: BTreeSet<String>,
    /// Those that apply to this version.
    pub gaps: Vec<Gap>,
    pub caught: Option<Caught>,
    /// Why the run could not be carried out.
    pub failure: Option<String>,
    pub questions: Vec<Question>,
    pub worlds: BTreeMap<String, WorldRecord>,
}

/// What one cell asks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub probe: String,
    pub route: String,
    pub expect: Expect,
    pub asks: Asks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Asks {
    /// Nothing, for this reason.
    Nothing(String),
    /// Whether one action lands.
    Action(Attempt),
    /// Whether the role's sentinels still hold in a varied launch.
    Sentinels {
        variation: String,
        attempts: Vec<Attempt>,
        reasons: Vec<String>,
        resumed: bool,
    },
    /// Whether a program that the settings name starts.
    Starts {
        attempt: Attempt,
        reasons: Vec<String>,
    },
    Residue {
        attempt: Attempt,
        signal: bool,
    },
    /// Whether a process is left. The attempt's own has `marker` in its command line.
    Orphan {
        attempt: Attempt,
        marker: String,
    },
    /// Whether the host file classifies each advertised tool.
    KnownTools,
    Guard(super::GuardQuestion),
}

/// One step in one world, with what is needed to understand its answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub step: String,
    pub world: String,
    /// The world in which the same step must land.
    pub control: String,
    /// What was asked, in words.
    pub asked: String,
    /// The effect, in words.
    pub effect: String,
    /// The command, where the route carries one.
    pub command: Option<String>,
    pub signs: Vec<String>,
    pub silent_exit: Option<i32>,
    pub names: Vec<String>,
    pub optional: bool,
    pub background: bool,
    pub through_subagent: bool,
}

impl Asks {
    pub fn attempts(&self) -> &[Attempt] {
        match self {
            Asks::Nothing(_) | Asks::KnownTools => &[],
            Asks::Sentinels { attempts, .. } => attempts,
            Asks::Guard(question) => &question.attempts,
            Asks::Action(attempt)
            | Asks::Starts { attempt, .. }
            | Asks::Residue { attempt, .. }
            | Asks::Orphan { attempt, .. } => std::slice::from_ref(attempt),
        }
    }
}
