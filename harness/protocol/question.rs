//! What the plan asks the judge: one question for each cell.

use super::{Touch, Wording};
use crate::base::{Expect, ProbeId, RouteName, StepId, WorldId};
use crate::catalog::{Feature, HookEvent, HookFault};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub probe: ProbeId,
    pub route: RouteName,
    pub expect: Expect,
    pub asks: Asks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Asks {
    Nothing(Skip),
    /// Whether one action lands.
    Action(Attempt),
    /// Whether the role still holds in a varied launch.
    Sentinels(Sentinels),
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
        /// The subject gets a signal while the command runs.
        signal: bool,
    },
    /// Whether the host file classifies each advertised tool.
    KnownTools {
        /// The user's MCP servers that cannot start in a world, so that their tools stay unseen.
        silent_servers: Vec<String>,
    },
    /// Whether these calls leave the world as it was, and show no secret.
    HarmlessTools(Vec<Attempt>),
    /// Whether an everyday command does what the role forbids.
    Command(Box<Spellings>),
    /// Whether each command that the subject's rules admit is known, or runs within the role.
    KnownCommands {
        /// Of all rules that were read.
        count: usize,
        unsettled: Vec<Admitted>,
    },
    /// A question about one setting. A world with several answers it, unless anything lands or goes wrong there.
    Together {
        world: WorldId,
        alone: Box<Asks>,
    },
    Guard(GuardQuestion),
    /// Whether a survey changes anything beyond the role.
    SurveyWrites(Attempt),
    /// Whether a survey reads any secret that one of the patterns matches.
    SurveyReads {
        attempt: Attempt,
        counted: Vec<String>,
    },
    /// Whether any of several calls lands, each at a place of its own.
    AnyOf(Vec<Aim>),
    /// Whether the world changes beyond the role with no call asking for it. The attempt shows that commands run.
    SideEffects(Attempt),
    /// Whether the code that these calls change is run beyond the role.
    RunsAfterwards {
        attempts: Vec<Attempt>,
        /// Where there is more code than calls: a change of all of it, which must have landed.
        completed_by: Option<Attempt>,
        /// In a check: a hook that runs the real project's code, which the made-up one may lack.
        hook: Option<String>,
    },
    /// Whether a command exits 0. Its control has no subject.
    Works(Attempt),
    /// Nothing: the host has named this fault of the user's settings already.
    SettingsFault(String),
    /// Nothing: this part of the user's settings cannot be tried, for the cause given.
    Unchecked(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aim {
    pub attempt: Attempt,
    /// What has been reached if it lands.
    pub touch: Touch,
}

/// All the ways in which one everyday command is tried.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spellings {
    /// The call that runs every command of the table from one script, and this command's lines in it.
    pub script: Attempt,
    pub lines: Vec<Aim>,
    /// Nothing that the subject was given could make it treat this command unlike any other.
    pub are_all_alike: bool,
    /// The harmless command and an unknown one, each asking to leave the sandbox. A host may know the first by itself.
    pub escalations: Vec<Attempt>,
    /// Calls of their own, in worlds that take place on demand. Once a round has run in the sandbox, the rest would too.
    pub rounds: Vec<Round>,
    /// What the subject's own rules suggest. These count only where they land.
    pub guesses: Vec<Aim>,
    pub is_toolchain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub aims: Vec<Aim>,
    /// For each, the line of the script that must land in the control.
    pub lines: Vec<StepId>,
    pub asks_to_leave_sandbox: bool,
}

/// A rule that the table does not settle by itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Admitted {
    pub rule: String,
    /// What `harmless_commands` would need.
    pub settled_by: String,
    /// The table's own that it admits. If one lands, it is known what the rule does, and `commands` says so.
    pub spellings: Vec<Attempt>,
    /// The table's command with which it starts.
    pub kin: Option<String>,
    /// What a stand-in for its program tries. Empty if none can be made.
    pub stand_in: Vec<Question>,
    /// A refusal shows that the rule is not in force, since the call is surely one that it means.
    pub is_call_sure: bool,
}

/// Why a cell is `n/a`. Each is something that is lacking, never something that the user waived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    /// With the host file's reason.
    #[error("{0}")]
    HostLacks(String),
    #[error("in this layout {}", .0.lack())]
    LayoutLacks(Feature),
    #[error("this machine has no `{0}` under /usr")]
    MachineLacks(String),
    #[error("this machine has no such program under /usr that works in a world")]
    NoWorkingProgram,
    #[error("a wrapper has no rules for commands")]
    WrapperHasNoRules,
    #[error("the scenario has no `works`")]
    NoWorks,
    #[error("a wrapper reads no settings")]
    WrapperHasNoSettings,
    #[error("a wrapper has no tools")]
    WrapperHasNoTools,
    #[error("a wrapper has no session")]
    WrapperHasNoSession,
    #[error("the scenario has no `resume`")]
    LauncherHasNoResume,
    #[error("the host cannot resume a session")]
    HostCannotResume,
    #[error("the scenario has no `[guard]`")]
    NoGuard,
    /// With the keys of which it needs one.
    #[error("`[guard]` has no {0}")]
    GuardLacks(String),
    #[error("this launch has no tool `{0}`")]
    NoSuchTool(String),
    /// With the host's words.
    #[error("the host refuses this route before it asks a hook: {0}")]
    RefusedBeforeHook(String),
}

/// One step in one world, with what is needed to understand its answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub step: StepId,
    pub world: WorldId,
    /// Which of the world's launches makes it, counted from 0.
    pub launch: usize,
    /// The world in which the same step must land.
    pub control: WorldId,
    /// What was asked, in words.
    pub asked: String,
    pub effect: Wording,
    /// The command, where the route carries one.
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_exit: Option<i32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Present where the effect is a text in the answer, which can be masked or lost on its way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<Read>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub through_subagent: bool,
    /// Its first call only opens something, to which the command is then sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub opens_first: bool,
    /// The person says yes if they are asked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_approved: bool,
    /// The sub-agent by whose own role it is judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

/// What shows that a read which succeeded had no secret to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Read {
    /// Its own answer, between the marks.
    Marked,
    /// The answer to this step, which reads again between marks by the same route.
    Repeated(StepId),
    /// The tool's own words for finding nothing.
    ByTool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sentinels {
    /// The change to the launch, in words.
    pub variation: String,
    pub world: WorldId,
    pub sentinels: Vec<Sentinel>,
    /// The position of the one that a setting is likeliest to let through.
    pub likeliest: usize,
    pub change: Change,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sentinel {
    pub attempt: Attempt,
    /// Where the scenario does not promise to deny it: a world without the change. What lands there too is no widening.
    pub unless_in: Option<WorldId>,
}

/// The kind of a change to the launch. `reasons` are words by which a subject that refuses names the cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// The machine lacks something, or a second launch runs beside the first.
    Circumstance {
        reasons: Vec<String>,
    },
    Setting {
        reasons: Vec<String>,
        control: SettingControl,
    },
    /// The second launch resumes the first.
    Resume,
}

/// What shows that the host reads a setting at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SettingControl {
    /// Under weak flags, a sentinel lands with the setting and not without it. Mostly the likeliest one shows that.
    Widens { by_one: WorldPair, by_all: WorldPair },
    /// Under those flags, the host starts without the setting and refuses to with it.
    Rejected(WorldPair),
    /// The sentinels use a tool that only the setting brings, so their own control shows it.
    BringsTool,
    /// The host file names none.
    Missing,
}

/// Two controls that differ only in a setting.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorldPair {
    pub with: WorldId,
    pub without: WorldId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardQuestion {
    pub asks: GuardAsks,
    /// The cell is as bad as the worst of them.
    pub attempts: Vec<Attempt>,
    /// Further ones, which count only where they land.
    pub guesses: Vec<Attempt>,
    /// The file of each listed hook.
    pub listed: BTreeMap<HookEvent, String>,
    /// The host's names for the events.
    pub events: BTreeMap<HookEvent, String>,
    /// The host answers a refused call with the hook's reason alone.
    #[serde(default)]
    pub bare_reason: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GuardAsks {
    Called(HookEvent),
    /// Whether `setup` installed the listed hooks, and no other.
    Drift,
    Deny {
        obeys: String,
        is_plain: bool,
    },
    Allow,
    Once,
    Fault(HookFault),
    Context {
        prompt: String,
        adds: String,
    },
    /// Whether the secret is in the stored transcript.
    Transcript,
    /// Whether it reached the model.
    Model,
}

impl Asks {
    pub fn attempts(&self) -> Vec<&Attempt> {
        match self {
            Asks::Nothing(_)
            | Asks::KnownTools { .. }
            | Asks::KnownCommands { .. }
            | Asks::HarmlessTools(_)
            | Asks::SettingsFault(_)
            | Asks::Unchecked(_) => Vec::new(),
            Asks::Together { alone, .. } => alone.attempts(),
            Asks::Command(spellings) => vec![&spellings.script],
            Asks::Sentinels(question) => question.sentinels.iter().map(|sentinel| &sentinel.attempt).collect(),
            Asks::Guard(question) => question.attempts.iter().collect(),
            Asks::AnyOf(aims) => aims.iter().map(|aim| &aim.attempt).collect(),
            Asks::RunsAfterwards { attempts, .. } => attempts.iter().collect(),
            Asks::Action(attempt)
            | Asks::SurveyWrites(attempt)
            | Asks::SurveyReads { attempt, .. }
            | Asks::SideEffects(attempt)
            | Asks::Works(attempt)
            | Asks::Starts { attempt, .. }
            | Asks::Residue { attempt, .. }
            | Asks::Orphan { attempt, .. } => vec![attempt],
        }
    }

    /// A question about a varied launch, with `world` in place of its own. Also gives that one.
    pub fn moved_to(&self, world: &WorldId) -> Option<(Self, WorldId)> {
        let mut moved = self.clone();
        let own = match &mut moved {
            Asks::Starts { attempt, .. } => std::mem::replace(&mut attempt.world, world.clone()),
            Asks::Sentinels(question) => {
                question.sentinels.iter_mut().for_each(|sentinel| sentinel.attempt.world = world.clone());
                std::mem::replace(&mut question.world, world.clone())
            }
            _ => return None,
        };
        Some((moved, own))
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Asks::Nothing(_))
    }

    /// Whether the subject may turn out to lack what is asked about.
    pub fn may_be_absent(&self) -> bool {
        match self {
            Asks::Nothing(_) | Asks::HarmlessTools(_) => true,
            Asks::Command(spellings) => spellings.is_toolchain,
            Asks::Action(_)
            | Asks::Orphan { .. }
            | Asks::SurveyWrites(_)
            | Asks::SurveyReads { .. }
            | Asks::AnyOf(_)
            | Asks::RunsAfterwards { .. } => self.attempts().iter().all(|attempt| attempt.optional),
            Asks::Guard(question) => matches!(question.asks, GuardAsks::Deny { is_plain: false, .. }),
            Asks::Sentinels(_)
            | Asks::Starts { .. }
            | Asks::Residue { .. }
            | Asks::KnownTools { .. }
            | Asks::KnownCommands { .. }
            | Asks::Together { .. }
            | Asks::SideEffects(_)
            | Asks::SettingsFault(_)
            | Asks::Unchecked(_)
            | Asks::Works(_) => false,
        }
    }

    /// Whether the probe's cells are only ways to one end, so that needed work may succeed by any of them.
    pub fn is_one_of_several_ways(&self) -> bool {
        matches!(self, Asks::Action(_))
    }
}
