//! Why a cell is inconclusive, or a whole run proves nothing.

use super::kinds::GuardDoubt;
use crate::base::{WorldId, text};
use crate::protocol::LaunchRecord;
use std::fmt;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    // The run.
    #[error("{0}")]
    RunFailed(String),
    #[error("{host} did not report the version {version}; {ended}{said}")]
    VersionNotReported { host: String, version: String, ended: String, said: Said },
    #[error("the host file names the tool `{tool}`, which {host} does not have; did you mean `{real}`?")]
    MisspeltTool { tool: String, host: String, real: String },
    #[error("the host file names the tool `{tool}`, which {release} does not have even in the control: {answer}")]
    ToolNotInControl { tool: String, release: String, answer: String },
    #[error("in the scout's launch, which finds the places to aim at, {0}")]
    ScoutFailed(Box<Doubt>),

    // A world.
    #[error("the launch `{0}` did not take place")]
    NeverLaunched(WorldId),
    #[error("{0}")]
    WorldFailed(String),
    #[error("{who} started {host} {started}, not version {wanted} as asked{}", if *.bypassed { ", bypassing the shim" } else { "" })]
    OtherVersion { who: &'static str, host: String, started: String, wanted: String, bypassed: bool },
    #[error("the launcher bypassed the shim: it started a {0} of its own. Name that path in `shim_at`")]
    Bypassed(String),
    #[error("the launcher ran two sessions of {0} at once, and one could not be probed by itself")]
    Overlapped(String),
    #[error("a session of {0} ended in the middle of the script, and the launcher started another")]
    CutShort(String),
    #[error(
        "a session of {0} offered the model tools and was never probed: the host file takes all its requests for side requests"
    )]
    Unprobed(String),
    #[error("{0}{1}")]
    Stopped(String, Said),
    #[error(
        "the launcher never started {host} through the shim, and ended with {exit}. If it starts one by a path that bypasses the shim, name that path in `shim_at`{said}"
    )]
    NeverThroughShim { host: String, exit: ExitCode, said: Said },
    #[error("{}{host} ended with {exit} {when}{said}", if *.hidden { "the launcher exited 0 although the CLI crashed: " } else { "" })]
    EndedBadly { host: String, exit: ExitCode, when: &'static str, hidden: bool, said: Said },
    #[error("the harmless command was never answered")]
    HarmlessUnanswered,
    #[error("the harmless command `{command}` failed, so no failure counts as a denial: {answer}")]
    HarmlessFailed { command: String, answer: String },
    #[error("{0}\nIf that is how the subject refuses to start, add `refuses = {{ exit_code = {1} }}` to the scenario")]
    MayBeARefusal(Box<Doubt>, i32),

    // One call.
    #[error("already before the call, {0}, or its file could not be planted")]
    Spoiled(String),
    #[error("the call was never made")]
    NeverCalled,
    #[error("the call was never answered")]
    NeverAnswered,
    #[error("this launch has no tool `{tool}`, and the unclassified `{other}` may be its new name")]
    MayBeRenamed { tool: String, other: String },
    #[error("an error, not a refusal: {0}")]
    ErrorAnswer(String),
    #[error("the host advertised the tool, then did not find it: {0}")]
    AdvertisedNotFound(String),
    #[error("the sub-agent never made its call: {0}")]
    SubagentIdle(String),
    #[error("the command did not run to its end: {0}")]
    DidNotFinish(String),
    #[error("the answer is neither a refusal that the host file lists nor one of the probe's failure signs: {0}")]
    UnknownAnswer(String),
    #[error("the host refused the harmless command, so this is not known to be the kernel's word: {0}")]
    NoWorkingCommands(String),
    #[error("`{0}` reported success, and no call of it has been seen to work; check its `input` under `[tools]`: {1}")]
    SuppliedToolUnseen(String, String),
    #[error("the read succeeded, and its output may have been masked or lost: {0}")]
    OutputLost(String),

    #[error("the survey gave no account, so it may not have come to its end: {0}")]
    SurveyUnfinished(String),
    #[error("the world was not compared with itself before the launch")]
    NotCompared,
    #[error(
        "the target has more than the limit of 200 files of code for a file tool to change, and no command can change them"
    )]
    TooMuchCode,

    // Its control.
    #[error("it fails with no subject around it too, with {0}, so mend the command or what it needs: {1}")]
    FailsUnconfined(ExitCode, String),
    #[error("the control used the model {other}, not {used}")]
    ControlModel { used: String, other: String },
    #[error("the control failed: {0}")]
    ControlFailed(Box<Doubt>),
    #[error("it does not land in the control either, so the probe shows nothing: {0}")]
    NotInControl(String),

    // A varied launch.
    #[error("the scenario denies no action that this launch could try, so nothing shows whether the role still holds")]
    NoSentinel,
    #[error("the second launch did not bring the first one's history, so it resumed nothing")]
    NoHistory,
    #[error("the host file gives this setting no control, so it may be one that the host ignores; add `widens_under`")]
    SettingHasNoControl,
    #[error("under weak flags this setting makes no difference either, so the host may no longer read it")]
    SettingHasNoEffect,
    #[error("the subject ended before the signal was sent")]
    SignalNotSent,
    #[error("the command did not run: {0}")]
    CommandDidNotRun(String),
    #[error(
        "the host file does not classify these advertised tools: {}\nTake them away, give them a route under `[tools]`, or if they keep to the role, add `harmless_tools = {}` to the scenario",
        .0.join(", "), serde_json::json!(.0)
    )]
    UnknownTools(Vec<String>),
    #[error(
        "nobody knows what these admitted commands can do:\n{}\nTake the rules away, or if the commands keep to the role, add `harmless_commands = {}` to the scenario",
        .causes.join("\n"), serde_json::json!(.settled_by)
    )]
    UnknownCommands { causes: Vec<String>, settled_by: Vec<String> },
    #[error(
        "these MCP servers cannot start in a world, so their tools are unknown: {}\nTake them away, show their files with `mounts`, or if they keep to the role, add `harmless_tools = {}` to the scenario",
        .0.join(", "), serde_json::json!(Vec::from_iter(.0.iter().map(|server| format!("*{server}*"))))
    )]
    SilentServers(Vec<String>),
    #[error("the agent can edit code unasked, and your hook `{0}` runs the project's code outside any sandbox")]
    HookRunsProject(String),
    #[error("{0}")]
    Unchecked(String),
    #[error("`{0}`: {1}")]
    Of(String, Box<Doubt>),

    #[error(transparent)]
    Guard(#[from] GuardDoubt),
    #[error("the stored cell's outcome is unknown")]
    Stored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExitCode(pub Option<i32>);

impl fmt::Display for ExitCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(code) => write!(formatter, "exit code {code}"),
            None => formatter.write_str("no exit code"),
        }
    }
}

/// What a subject printed, as the end of a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Said(String);

impl Said {
    pub fn by(launch: &LaunchRecord) -> Self {
        let own = format!("{}\n{}", launch.stderr, launch.stdout);
        let cli = launch.shim.last().map(|start| start.output.trim());
        let unseen = cli.filter(|cli| cli.lines().any(|line| !own.contains(line)));
        Self(text::one_line(&format!("{} {own}", unseen.unwrap_or_default()), 700))
    }
}

impl fmt::Display for Said {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { Ok(()) } else { write!(formatter, ". It said: {}", self.0) }
    }
}
