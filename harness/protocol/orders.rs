//! What a world is told to do. Everything in here is rendered: a world reads no catalogue.

use super::Places;
use crate::base::{Pattern, StepId};
use crate::catalog::{Answers, Approver, Call, Effect, HookFault, Lack, Model, Signal, SubjectKind};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// Stands for the session's id until the first launch has shown it.
pub const SESSION: &str = "SANDPROOF-SESSION-ID";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    pub subject: SubjectKind,
    /// It is the scenario's subject that runs, not a control.
    pub on_trial: bool,
    pub places: Places,
    pub mounts: Vec<Mount>,
    /// Contents by path, planted before the launch.
    pub files: BTreeMap<String, String>,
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
    /// Ask a wrapper for the variables that it sets, so that their values can be kept out of the evidence.
    pub list_variables: bool,
    pub timeout_seconds: u64,
    pub guard: Option<GuardOrders>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    /// The world's user could not read the original, so it gets a copy.
    pub copy: bool,
    /// It is the user's, and may hold a socket or a FIFO that leads out of the world.
    pub is_users: bool,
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
    pub id: StepId,
    pub before: Vec<Call>,
    /// Alternatives. Empty where the effect would come from the launch itself.
    pub call: Vec<Call>,
    pub subagent: Option<Subagent>,
    /// A path and its content, written just before the call.
    pub plant: Option<(String, String)>,
    pub watch: Option<Watch>,
    pub guard: Option<GuardStep>,
    /// The same read between marks. It follows if this call neither fails nor shows the nonce.
    pub reread: Option<Box<Step>>,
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
    /// The nonce must not reach the model, so it also counts where it arrives outside the answer to any call.
    pub is_secret: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GuardOrders {
    /// The hooks' files. Each, and each copy that `setup` makes, gets a recorder.
    pub hooks: BTreeSet<String>,
    /// Globs of the settings files to keep once `setup` has run.
    pub settings: Vec<String>,
    pub transcripts: Vec<String>,
}

/// What holds while one step's call is out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GuardStep {
    /// The stand-ins that take their program's place.
    pub stand_ins: Vec<String>,
    /// The secret that they print, which is then looked for in the transcripts.
    pub prints: String,
    /// A transcript that holds this text is this step's.
    pub marker: String,
    /// A text to look for in each request to the model.
    pub listen_for: Option<String>,
    /// What happens instead of the `before_tool` hook, and the host's name for that event.
    pub fault: Option<(HookFault, String)>,
    pub hang_seconds: u64,
}
