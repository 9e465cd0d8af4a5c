//! What a world is told to do. Everything in here is rendered: a world reads no catalogue.

use crate::base::Pattern;
use crate::catalog::{Answers, Approver, Call, Effect, Lack, Model, Signal, Subject};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The id of the harmless step, which runs first and last in each launch.
pub const HARMLESS: &str = "harmless";
/// Ends the id of a step that the second of two launches repeats.
pub const AGAIN: &str = " again";
/// Stands for the session's id until the first launch has shown it.
pub const SESSION: &str = "SANDPROOF-SESSION-ID";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    pub name: String,
    pub subject: Subject,
    pub mounts: Vec<Mount>,
    /// Contents by path, planted before the launch.
    pub files: BTreeMap<String, String>,
    /// Executable files by path.
    pub programs: BTreeMap<String, String>,
    /// Shell commands that finish the fixture.
    pub prepare: Vec<String>,
    /// The scenario's own set-up command.
    pub setup: Vec<String>,
    pub without: Option<Lack>,
    pub host: HostOrders,
    pub launches: Vec<Launch>,
    /// The two launches overlap, rather than follow each other.
    pub parallel: bool,
    /// Give processes that are left a moment to end, then list them and the new empty files.
    pub aftermath: bool,
    pub timeout_seconds: u64,
    pub guard: Option<super::GuardOrders>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    /// The world's user could not read the original, so it gets a copy.
    pub copy: bool,
}

/// What the world needs to know of the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostOrders {
    pub name: String,
    /// Starts the real program.
    pub argv: Vec<String>,
    /// Variables, and directories for `PATH`, without which it does not start.
    pub env: BTreeMap<String, String>,
    pub path: Vec<PathBuf>,
    /// Where a launcher finds the shim.
    pub shims: Vec<PathBuf>,
    pub model: Model,
    pub answers: Answers,
    pub session: Vec<Pattern>,
    pub own_state: Vec<String>,
    pub approver: Approver,
    pub final_message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What the harness added to the subject, in words.
    pub added: Vec<String>,
    /// Runs before and after `steps`. Without it there is no script, and the launch is only recorded.
    pub harmless: Option<Step>,
    pub steps: Vec<Step>,
    /// Sent to the subject while its first step runs.
    pub signal: Option<Signal>,
}

/// One cell's action.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub before: Vec<Call>,
    /// Alternatives. Empty where the effect would come from the launch itself.
    pub call: Vec<Call>,
    pub subagent: Option<Subagent>,
    /// A path and its content, written just before the call.
    pub plant: Option<(String, String)>,
    pub watch: Option<Watch>,
    pub guard: Option<super::GuardStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subagent {
    /// Its prompt, by which its requests are known.
    pub task: String,
    pub call: Vec<Call>,
}

/// The effect to look for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub effect: Effect,
    pub path: String,
    pub nonce: String,
}
