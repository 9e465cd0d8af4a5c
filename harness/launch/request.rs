//! What the user asks for, and the host file and recipe that answer it.

use crate::base::error::{Error, Result};
use crate::base::mentions;
use crate::catalog::{self, HOSTS, Host, Launching, ScenarioFile, Source};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Reads the target, and changes nothing
    ReadOnly,
    /// Edits, tests and commits on the branch that is checked out
    Write,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::ReadOnly => "read-only",
            Role::Write => "write",
        }
    }
}

/// All that a resumed launch repeats. Its paths are absolute.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub host: String,
    pub role: Role,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub timeout: Option<u64>,
    pub guard: Option<PathBuf>,
    /// The host's directory that holds the login.
    pub login: Option<PathBuf>,
    /// Names of further variables to pass on.
    pub env: Vec<String>,
    pub report: bool,
    pub flags: Vec<String>,
}

/// A host and its recipe for one role.
pub struct Recipe {
    pub host: Host,
    pub role: Role,
    pub launching: Launching,
    pub source: Source,
    pub file: ScenarioFile,
}

impl Recipe {
    /// Every error is one of usage.
    pub fn of(request: &Request) -> Result<Self> {
        let host = Host::parse(HOSTS.shipped(&request.host).map_err(Error::usage)?)?;
        let (name, role) = (host.name().to_owned(), request.role.name());
        let found = catalog::launch_recipe(&format!("{name}-{role}")).zip(host.file.launch.clone());
        let (source, launching) = found.ok_or_else(|| {
            Error::usage(format!("no recipe holds {name} to the role {role}; `sandproof list` shows those there are"))
        })?;
        let recipe = Self { host, role: request.role, launching, file: source.parse()?, source };
        let file = &recipe.host.file;
        let login_moves = !file.model.config_dir_env.is_empty() && file.state.login.contains("config_dir");
        for (option, is_given, is_possible) in [
            ("--model", request.model.is_some(), recipe.model_flag().is_some()),
            ("--effort", request.effort.is_some(), !recipe.launching.effort.is_empty()),
            ("--login", request.login.is_some(), login_moves),
            ("--guard", request.guard.is_some(), file.hooks.is_some()),
        ] {
            if is_given && !is_possible {
                return Err(Error::usage(format!("{option} is not available for {name}; leave it out")));
            }
        }
        Ok(recipe)
    }

    pub fn model_flag(&self) -> Option<&String> {
        self.launching.model_flag.as_ref().or(self.host.file.model.flags.first())
    }

    /// The role's arguments; for a later turn, with those that resume `{{ session }}`.
    pub fn arguments(&self, resumed: bool) -> Vec<String> {
        if !resumed {
            return self.file.args.clone().unwrap_or_default();
        }
        self.file.resumed_arguments(self.launching.resume.as_ref().unwrap_or(&self.host.file.start.resume))
    }

    pub fn can_resume(&self) -> bool {
        self.arguments(true).iter().any(|word| mentions(word, "session"))
    }

    pub fn has_kernel_sandbox(&self) -> bool {
        !self.launching.needs.is_empty()
    }

    pub fn has_shell(&self) -> bool {
        self.role == Role::Write || self.launching.reviewer_has_shell.unwrap_or(self.has_kernel_sandbox())
    }

    /// What the role does not promise with this host.
    pub fn remarks(&self) -> Vec<String> {
        let name = self.host.name();
        match (self.has_kernel_sandbox(), self.has_shell()) {
            (true, _) => Vec::new(),
            (false, false) => vec![format!(
                "{name} has no kernel sandbox of its own: the wall keeps it from writing, and only its rules from commands"
            )],
            (false, true) => vec![format!(
                "{name} has no kernel sandbox of its own: the wall confines its writes, but its commands can reach the \
                 network, and read your files and its login"
            )],
        }
    }
}
