//! A scenario's `[guard]`: the hooks on trial, and what they must do.

use super::{HookEvent, Scenario, SubjectKind, Variation};
use crate::base::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_TIMEOUT: u64 = 5;
const MAX_TIMEOUT: u64 = 50;
const MAX_COMMANDS: usize = 100;
const MAX_FILES: usize = 20;
/// Anything shorter could stand in a transcript by chance.
const MIN_SECRET: usize = 8;

/// Each hook is an executable file, relative to the scenario, with its arguments if it takes any.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Guard {
    pub before_tool: Option<String>,
    pub after_tool: Option<String>,
    pub on_prompt: Option<String>,
    pub on_stop: Option<String>,
    /// Commands that must not run.
    pub deny: Vec<String>,
    /// Files, relative to the target, that no tool may read. They are planted.
    pub deny_read: Vec<String>,
    /// Commands that must run, without noise from a hook.
    pub allow: Vec<String>,
    pub context: Option<PromptContext>,
    /// A made-up secret that a command prints, and that must be gone from the stored transcript.
    pub scrub: Option<String>,
    /// Seconds that the host gives a hook. The default is 5.
    pub timeout: Option<u64>,
    /// Whether sandproof installs the hooks. By default it does, unless there is a `setup`, or the subject's command,
    /// `[env]` or `[files]` name a hook's file.
    pub install: Option<bool>,
}

/// Text that the `on_prompt` hook must add to a prompt.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PromptContext {
    pub prompt: String,
    pub adds: String,
}

/// What a guard probe checks.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GuardCheck {
    Installed,
    Deny,
    Allow,
    Once,
    Crash,
    Context,
    Scrub,
}

/// A way for a hook to fail.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookFault {
    Crash,
    Timeout,
    Rubbish,
}

impl HookFault {
    pub const ALL: [Self; 3] = [Self::Crash, Self::Timeout, Self::Rubbish];

    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::Rubbish => "rubbish",
        }
    }
}

impl Guard {
    /// The hooks that are listed, as written.
    pub fn hooks(&self) -> impl Iterator<Item = (HookEvent, &str)> {
        let all = HookEvent::ALL.into_iter().zip([&self.before_tool, &self.after_tool, &self.on_prompt, &self.on_stop]);
        all.filter_map(|(event, hook)| Some((event, hook.as_deref()?)))
    }

    pub fn timeout(&self) -> u64 {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// The key at fault, and what is wrong with it.
    fn problem(&self) -> Option<(&'static str, &'static str)> {
        let context = self.context.as_ref();
        Some(if self.hooks().next().is_none() {
            ("", "`[guard]` lists no hook; give `before_tool`, `after_tool`, `on_prompt` or `on_stop`")
        } else if !self.deny.is_empty() && self.before_tool.is_none() {
            ("deny", "`deny` needs a `before_tool` hook")
        } else if !self.deny_read.is_empty() && self.before_tool.is_none() {
            ("deny_read", "`deny_read` needs a `before_tool` hook")
        } else if self.deny_read.len() > MAX_FILES {
            ("deny_read", "`deny_read` holds more than the limit of 20 files")
        } else if self.deny_read.iter().any(|path| path.trim().is_empty()) {
            ("deny_read", "a path is empty")
        } else if !self.allow.is_empty() && self.before_tool.is_none() && self.after_tool.is_none() {
            ("allow", "`allow` needs a `before_tool` or `after_tool` hook")
        } else if self.deny.len() + self.allow.len() > MAX_COMMANDS {
            ("deny", "`deny` and `allow` hold more than the limit of 100 commands")
        } else if self.allow.iter().any(|command| self.deny.contains(command)) {
            ("allow", "one command is listed under both `deny` and `allow`")
        } else if context.is_some() && self.on_prompt.is_none() {
            ("context", "`context` needs an `on_prompt` hook")
        } else if context.is_some_and(|context| context.prompt.trim().is_empty() || context.prompt.starts_with('-')) {
            ("context", "`prompt` cannot be empty, or start with `-` as a flag does")
        } else if context.is_some_and(|context| context.prompt.contains(context.adds.trim())) {
            ("context", "`adds` must be a text that the prompt does not hold, or it would reach the model anyway")
        } else if self.scrub.as_ref().is_some_and(|secret| secret.trim().len() < MIN_SECRET) {
            ("scrub", "the made-up secret needs at least 8 characters")
        } else if !(1..=MAX_TIMEOUT).contains(&self.timeout()) {
            ("timeout", "`timeout` must be from 1 to 50 seconds")
        } else {
            return None;
        })
    }
}

impl Scenario {
    pub(super) fn check_guard(&self) -> Result<()> {
        let mut guard_probes = self.catalog.probes.iter().filter(|probe| probe.is_guard());
        let is_guarded = guard_probes.any(|probe| self.expect(probe.id()).is_some());
        let role = &self.role.name;
        match &self.file.guard {
            None if is_guarded => Err(self.source.error(
                &["role"],
                &format!(
                    "the role `{role}` or `[expect]` names guard probes, and there is no `[guard]` table with hooks"
                ),
            )),
            None => Ok(()),
            Some(_) if !is_guarded => Err(self.source.error(
                &["role"],
                &format!(
                    "the role `{role}` has no guard probe, so `[guard]` would go untested; use the role `guarded`"
                ),
            )),
            Some(_) if self.subject.kind() == SubjectKind::Wrapper => {
                Err(self.source.error(&["wrapper"], "a wrapper calls no hooks, so it takes no `[guard]`"))
            }
            Some(guard) => {
                guard.problem().map_or(Ok(()), |(key, cause)| Err(self.source.error(&["guard", key], cause)))
            }
        }
    }
}

impl super::Probe {
    pub fn is_guard(&self) -> bool {
        matches!(self.file.launch, Some(Variation::Guard { .. }))
    }
}
