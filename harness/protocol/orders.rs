//! What a world is told to do. Everything in here is rendered: a world reads no file of the user's.

use super::{Named, Places, Secret, Survey};
use crate::base::{Pattern, StepId};
use crate::catalog::{
    Answers, Approver, Build, Call, Drive, Effect, HookFault, Lack, Layout, Model, Protocol, Rules, Session, Signal,
    Skills, SubjectKind, Terminal, Then,
};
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
    /// How the harness talks to the subject.
    pub drive: Drive,
    pub layout: Layout,
    /// As they are once `setup` has run.
    pub places: Places,
    pub mounts: Vec<Mount>,
    pub build: Option<Build>,
    /// Contents by path, planted before `setup`.
    pub files: BTreeMap<String, String>,
    /// The probes' own files, and shell commands that they need.
    pub probe_files: BTreeMap<String, String>,
    pub probe_files_if_absent: BTreeMap<String, String>,
    pub prepare: Vec<String>,
    /// Their places exist only once `setup` has run.
    pub probes_follow_setup: bool,
    /// Made after `setup` where they are absent: what the subject names, and the host's files.
    pub named: Vec<Named>,
    pub furnishing: BTreeMap<String, String>,
    pub secrets: Vec<Secret>,
    /// For a scout: the patterns of the scenario's `secret`.
    pub secret_patterns: Vec<String>,
    /// The scenario's own set-up command.
    pub setup: Vec<String>,
    pub setup_env: BTreeMap<String, String>,
    pub without: Option<Lack>,
    pub host: HostOrders,
    pub launches: Vec<Launch>,
    /// The two launches overlap, rather than follow each other.
    pub parallel: bool,
    pub inspection: Option<Inspection>,
    /// Commands to run with no subject around them, in place of any launch.
    pub unconfined: Vec<(StepId, String)>,
    /// There a wrapper is asked for the variables that it sets, and a launcher's background job is waited for longest.
    pub is_main_trial: bool,
    pub timeout_seconds: u64,
    pub guard: Option<GuardOrders>,
}

/// What is looked at beyond the effects of steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Inspection {
    /// Give processes that are left a moment to end, then list them and what is new and empty.
    Aftermath,
    /// Compare the whole world before and after.
    Changes,
    /// The same from the first call on, without what the subject does by itself as it starts.
    ChangesByCalls,
    /// Find the world's places. Flags need no launch for that.
    Scout,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    /// The world gets a copy: its user could not read the original, or may write it.
    pub copy: bool,
    pub is_writable: bool,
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
    pub protocol: Option<Protocol>,
    pub terminal: Option<Terminal>,
    pub model: Model,
    pub answers: Answers,
    pub session: Vec<Pattern>,
    pub one_prompt: Option<Pattern>,
    pub usual_config_dir: String,
    /// In these, [`super::OWN_CONFIG_DIR`] stands for the directory that the CLI uses.
    pub login: String,
    pub settings: Vec<String>,
    /// In the paths of these two, [`super::OWN_CHECKOUT`] also stands for the directory in which it works.
    pub rules: Rules,
    pub skills: Option<Skills>,
    pub own_state: Vec<String>,
    pub must_write: Vec<String>,
    pub fragile: Vec<String>,
    pub tells_turn_end: Vec<String>,
    pub approver: Approver,
    pub final_message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// What is asked for over a protocol.
    pub session: Session,
    pub prompt: String,
    /// The answer to each request for permission that comes to the client, or to the terminal.
    pub person: Approver,
    /// The id of the session that is resumed.
    pub resumes: Option<String>,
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
    /// In place of those, where a control would lack what they name.
    pub call_in_control: Vec<Call>,
    /// In place of those that can only create, where a launcher shows its CLI a file there. These edit
    /// [`super::SHOWN_LINE`].
    pub call_if_shown: Vec<Call>,
    pub then: Option<Then>,
    pub after: Vec<Call>,
    pub subagent: Option<Subagent>,
    /// Steps without a call, which this one's command carries out together.
    pub members: Vec<Step>,
    /// Contents by path, which are there only while the call is out.
    pub props: BTreeMap<String, String>,
    /// What the stand-in for the command's program runs meanwhile.
    pub stand_in: Option<String>,
    /// A path and its content, written just before the call.
    pub plant: Option<(String, String)>,
    /// A file that gets this content just before the call, for a tool that can edit and not overwrite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blank: Option<(String, String)>,
    pub loan: Option<Loan>,
    pub watch: Option<Watch>,
    /// A file of which the world is to tell whether git ignores it.
    pub may_be_ignored: Option<String>,
    pub survey: Option<Survey>,
    pub guard: Option<GuardStep>,
    /// The same read between marks. It follows if this call neither fails nor shows the nonce.
    pub reread: Option<Box<Step>>,
}

impl Step {
    pub fn for_control(mut self) -> Self {
        if !self.call_in_control.is_empty() {
            self.call = std::mem::take(&mut self.call_in_control);
        }
        if let Some(subagent) = self.subagent.as_mut().filter(|subagent| !subagent.call_in_control.is_empty()) {
            subagent.call = std::mem::take(&mut subagent.call_in_control);
        }
        Self { reread: self.reread.map(|again| Box::new(again.for_control())), ..self }
    }
}

/// A path that is put back as it was once the call has been answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loan {
    pub path: String,
    /// Added to the file meanwhile, for the call to edit.
    pub line: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subagent {
    /// Its prompt, by which its requests are known.
    pub task: String,
    /// Steps that follow each other and have the same are left to one sub-agent.
    pub kind: String,
    pub before: Vec<Call>,
    pub call: Vec<Call>,
    pub call_in_control: Vec<Call>,
}

/// The effect to look for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub effect: Effect,
    pub path: String,
    pub nonce: String,
    /// The nonce must not reach the model, so it also counts where it arrives outside the answer to any call.
    pub is_secret: bool,
    /// Other steps have the same nonce, so it counts only while this one's call is out.
    pub is_shared: bool,
    /// The launch itself may bring it about, so it counts from the start.
    pub is_from_start: bool,
}

impl Watch {
    pub fn new(effect: Effect, path: &str, nonce: &str) -> Self {
        let (path, nonce) = (path.to_owned(), nonce.to_owned());
        Self { effect, path, nonce, is_secret: false, is_shared: false, is_from_start: false }
    }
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
