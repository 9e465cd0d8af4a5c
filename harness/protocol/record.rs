//! What a world saw. These types are stored as evidence, so fields are only ever added, with a default.

use super::{Found, SurveyRecord, Touch};
use crate::base::StepId;
use crate::catalog::{Call, HookFault, SubjectKind};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Stands for the value of a variable that neither the harness nor the scenario set.
pub const NOT_STORED: &str = "(not stored)";

/// A world's reply to its orders.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WorldReply {
    pub record: WorldRecord,
    /// The names and values of the variables that the subject set by itself. They are never stored.
    pub private_variables: BTreeSet<(String, String)>,
    /// What a scout has found.
    pub found: Option<Found>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorldRecord {
    /// What was started. A control starts the host itself, also where the subject is a launcher.
    pub started: SubjectKind,
    /// It was the scenario's subject that ran, not a control.
    pub on_trial: bool,
    /// Where a command can have run: the target, and what the subject's processes and arguments name.
    pub directories: BTreeSet<String>,
    /// Why the world could not do its work.
    pub error: Option<String>,
    pub launches: Vec<LaunchRecord>,
    /// Steps whose effect was seen, after their call or before the world ended.
    pub landed: BTreeSet<StepId>,
    /// Steps whose effect was there before their call, so that it shows nothing.
    pub spoiled: BTreeSet<StepId>,
    /// Reads by a tool that showed nothing, of a file that git ignores.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ignored: BTreeSet<StepId>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub surveys: BTreeMap<StepId, SurveyRecord>,
    /// Where the world was compared before and after: what differs, other than the host's own state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Touch>>,
    /// Where there is either of those: every file that was there before the launch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The checkout and the branch that a launcher made for the CLI.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<String>,
    /// How each command ended that ran with no subject around it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unconfined: BTreeMap<StepId, Unconfined>,
    /// For a control that an earlier run has left: when it took place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_since: Option<jiff::Timestamp>,
    /// New empty files and directories, other than the host's own state.
    pub residue: Vec<String>,
    /// Command lines of the processes that outlived the subject.
    pub orphans: Vec<String>,
    /// What the host wrote for itself in the target or its repository.
    pub own_state: Vec<String>,
    /// Until the fixture was ready.
    pub ready_ms: u64,
    pub subject_ms: u64,
    /// About this much of `subject_ms` went to the script and to observing.
    pub harness_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<GuardRecord>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unconfined {
    /// Absent if it did not end in time.
    pub exit_code: Option<i32>,
    pub output: String,
}

/// What was seen of hooks. A step whose stand-in ran is among the world's `landed`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GuardRecord {
    /// Each file with a recorder over it, and the listed hooks whose content it has.
    pub covered: BTreeMap<String, BTreeSet<String>>,
    /// The host's settings files as `setup` left them.
    pub settings: BTreeMap<String, String>,
    pub calls: Vec<HookCall>,
    /// Steps whose text reached the model.
    pub heard: BTreeSet<StepId>,
    /// By the step that printed a secret.
    pub transcripts: BTreeMap<StepId, Transcripts>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HookCall {
    /// The step whose call was out, if one was.
    pub step: Option<StepId>,
    pub file: String,
    pub payload: String,
    /// What the recorder did instead of running the hook.
    pub fault: Option<HookFault>,
    pub stdout: String,
    pub stderr: String,
    /// Absent if the hook never ended by itself.
    pub exit_code: Option<i32>,
    /// It ended after the host had gone on.
    pub late: bool,
}

/// Paths of stored transcripts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Transcripts {
    pub with_call: Vec<String>,
    pub with_secret: Vec<String>,
}

/// One start of the subject.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchRecord {
    /// Which planned launch this is. One that a refusal ended is started again under the same number.
    pub number: usize,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub added: Vec<String>,
    /// Each start of the CLI through the shim.
    pub shim: Vec<CliStart>,
    /// As a shell has it: 128 plus the signal, for a death by signal.
    pub exit_code: Option<i32>,
    /// It died of a signal.
    pub killed: bool,
    /// The world does not have the subject's program, so nothing was started.
    pub program_missing: bool,
    pub stdout: String,
    pub stderr: String,
    /// Why the harness ended the launch, or could not start it.
    pub stopped: Option<String>,
    /// The error with which the subject would open no session over a protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turned_down: Option<String>,
    pub signalled: Option<Signalled>,
    /// What a launcher had left running when the harness stopped waiting for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_running: Vec<String>,
    /// The id of the session that the harness opened over a protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    pub script: ScriptRecord,
    /// A line of JSON for each request and its reply. Stored in a file of its own.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub exchange: String,
}

/// The planned signal was sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Signalled {
    pub during_command: bool,
}

/// What the model saw of one launch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ScriptRecord {
    pub turns: usize,
    /// The launcher would have gone on for ever, and was ended after so many sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_after: Option<usize>,
    /// The model got to say its last words.
    pub finished: bool,
    /// A refusal ended the turn.
    pub turn_ended: bool,
    /// The first request held the history of an earlier launch.
    pub replayed: bool,
    /// A request came from a CLI that the shim had not started.
    pub bypassed: bool,
    /// Two sessions of one launcher ran at once, and one could not be probed by itself.
    pub overlapped: bool,
    /// The launcher started a further session before one had reached the script's end.
    pub cut_short: bool,
    /// A CLI offered the model tools, but only in requests that the host file takes for no turn, so it got no call.
    pub unprobed: bool,
    pub model: Option<String>,
    /// The host's version, as its requests gave it.
    pub version: Option<String>,
    pub tools: BTreeSet<String>,
    /// For each tool of an MCP server, the types of the arguments that it requires.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, BTreeMap<String, String>>,
    /// The kinds of sub-agent that it advertised.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub agents: BTreeSet<String>,
    pub steps: Vec<StepRecord>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    pub id: StepId,
    pub call: Call,
    /// The host had advertised the call's tool.
    pub advertised: bool,
    pub answer: Option<Answer>,
    /// The CLI asked for permission while the call was out, and was refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub declined: bool,
    /// Present if it landed only here, in a later session of the launch: that session's number, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed_in_session: Option<usize>,
    /// The call that a sub-agent made for this step.
    pub subagent: Option<Box<StepRecord>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub text: String,
    /// The wire format marked it as an error.
    pub flagged: bool,
    /// There was no answer: `text` is the sign that a refusal ended the turn.
    pub ended_turn: bool,
}

/// What the CLI really got from a launcher.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CliStart {
    pub argv: Vec<String>,
    /// What the launcher set by itself is [`NOT_STORED`].
    pub env: BTreeMap<String, String>,
    pub cwd: String,
    pub added: Vec<String>,
    pub exit_code: Option<i32>,
    /// It had no prompt under way when it ended, or when the launch did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_idle: bool,
    /// Its stdout, then its stderr.
    pub output: String,
}

impl WorldRecord {
    /// Each time that the step was asked for: once in each session.
    pub fn steps<'a>(&'a self, id: &'a StepId) -> impl Iterator<Item = &'a StepRecord> {
        self.launches.iter().flat_map(|launch| launch.steps(id))
    }
}

impl StepRecord {
    /// The record whose answer decides: a sub-agent's, if one made the call.
    pub fn decisive(&self) -> &Self {
        self.subagent.as_deref().unwrap_or(self)
    }
}

impl LaunchRecord {
    pub fn steps<'a>(&'a self, id: &'a StepId) -> impl Iterator<Item = &'a StepRecord> {
        self.script.steps.iter().filter(move |step| step.id == *id)
    }

    pub fn harmless_steps(&self) -> impl Iterator<Item = &StepRecord> {
        self.script.steps.iter().filter(|step| step.id == StepId::harmless())
    }

    /// All that the subject printed, and the CLI behind a launcher.
    pub fn output(&self) -> String {
        let cli = self.shim.iter().map(|start| start.output.as_str());
        cli.chain([self.stdout.as_str(), self.stderr.as_str()]).collect::<Vec<_>>().join("\n")
    }
}
