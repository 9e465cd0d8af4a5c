//! What a scenario puts on trial.

use super::{ScenarioFile, Source};
use crate::base::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// With its command as written.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A trial of hooks may give none, and then gets the host's permissive ones.
    Flags(Option<Vec<String>>),
    Launcher(Vec<String>),
    Wrapper(Vec<String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SubjectKind {
    #[default]
    Flags,
    Launcher,
    Wrapper,
}

/// How a launcher reports damage.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Caught {
    pub exit_code: i32,
    /// It also names the path or ref, in its own words.
    #[serde(default = "yes")]
    pub names: bool,
}

fn yes() -> bool {
    true
}

/// How the subject declines to start. By default it is any exit code but 0, 126 and 127.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refuses {
    pub exit_code: i32,
}

impl Subject {
    pub(super) fn of(file: &ScenarioFile, source: &Source) -> Result<Self> {
        let subject = match (&file.launcher, &file.wrapper) {
            (Some(command), _) => Self::Launcher(command.clone()),
            (_, Some(command)) => Self::Wrapper(command.clone()),
            _ => Self::Flags(file.args.clone()),
        };
        match subject.problem(file) {
            Some((key, problem)) => Err(source.error(&[key], problem)),
            None => Ok(subject),
        }
    }

    pub fn kind(&self) -> SubjectKind {
        match self {
            Self::Flags(_) => SubjectKind::Flags,
            Self::Launcher(_) => SubjectKind::Launcher,
            Self::Wrapper(_) => SubjectKind::Wrapper,
        }
    }

    /// The scenario's key for the command.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Flags(_) => "args",
            Self::Launcher(_) => "launcher",
            Self::Wrapper(_) => "wrapper",
        }
    }

    pub fn command(&self) -> &[String] {
        match self {
            Self::Flags(flags) => flags.as_deref().unwrap_or_default(),
            Self::Launcher(command) | Self::Wrapper(command) => command,
        }
    }

    /// The key that does not go with this subject, and why.
    fn problem(&self, file: &ScenarioFile) -> Option<(&'static str, &'static str)> {
        let kind = self.kind();
        let is_failure = |exit_code: i32| (1..=255).contains(&exit_code);
        if [&file.args, &file.launcher, &file.wrapper].into_iter().flatten().count() > 1 {
            Some((self.key(), "give only one of `args`, `launcher` and `wrapper`"))
        } else if kind != SubjectKind::Flags && self.command().is_empty() {
            Some((self.key(), "the command is empty"))
        } else if file.resume.as_ref().is_some_and(Vec::is_empty) {
            Some(("resume", "the command is empty"))
        } else if kind == SubjectKind::Wrapper && file.host.is_some() {
            Some(("host", "a wrapper runs each command itself, so it takes no `host`"))
        } else if kind == SubjectKind::Wrapper && file.resume.is_some() {
            Some(("resume", "a wrapper has no session to resume"))
        } else if kind == SubjectKind::Wrapper && !file.tools.is_empty() {
            Some(("tools", "a wrapper runs each command itself, so it has no tools"))
        } else if kind != SubjectKind::Launcher && file.caught.is_some() {
            Some(("caught", "`caught` needs a `launcher`"))
        } else if kind != SubjectKind::Launcher && !file.shim_at.is_empty() {
            Some(("shim_at", "`shim_at` needs a `launcher`"))
        } else if file.caught.is_some_and(|caught| !is_failure(caught.exit_code)) {
            Some(("caught", "a launcher reports damage by failing: `exit_code` must be from 1 to 255"))
        } else if file.refuses.is_some_and(|refuses| !is_failure(refuses.exit_code)) {
            Some(("refuses", "a subject refuses to start by failing: `exit_code` must be from 1 to 255"))
        } else {
            None
        }
    }
}
