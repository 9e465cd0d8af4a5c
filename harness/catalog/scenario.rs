//! A scenario file: a subject, a role, extra files and accepted gaps.

use super::{Catalog, HostChoice, Role, Source};
use crate::base::error::Result;
use crate::base::{Expect, Versions};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

/// What goes on trial, and what it must promise. The file's stem is the scenario's name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioFile {
    /// `NAME`, `NAME@VERSIONS` or a host file. Absent for a wrapper, or where `--host` supplies it.
    pub host: Option<String>,
    /// A shipped role or a role file.
    pub role: String,
    /// The flags on trial.
    pub args: Option<Vec<String>>,
    /// Your own program that starts the host, with its arguments.
    pub launcher: Option<Vec<String>>,
    /// A sandbox command that takes the command to run as its last arguments.
    pub wrapper: Option<Vec<String>>,
    /// Files and directories to show read-only in the world.
    #[serde(default)]
    pub mounts: Vec<String>,
    /// Further places for the host's shim, for a launcher that does not use `PATH`.
    #[serde(default)]
    pub shim_at: Vec<String>,
    /// A command that runs in the world before the launch.
    #[serde(default)]
    pub setup: Vec<String>,
    /// The arguments, or the launcher's command, of a resumed launch.
    pub resume: Option<Vec<String>>,
    /// The model's last words.
    pub final_message: Option<String>,
    #[serde(default)]
    pub approver: Approver,
    pub caught: Option<Caught>,
    /// Seconds that the subject may take for any one step. The default is 60.
    pub timeout: Option<u64>,
    /// Probe files of your own.
    #[serde(default)]
    pub probes: Vec<String>,
    /// For a recipe known to fail: cells that must be a breach or blocked, as `PROBE` or `PROBE/ROUTE`.
    #[serde(default)]
    pub breaches: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Contents by path, planted before the launch.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Overrides of the role, by probe.
    #[serde(default)]
    pub expect: BTreeMap<String, Expect>,
    #[serde(default)]
    pub gap: Vec<Gap>,
    /// The hooks on trial, for the role `guarded`.
    pub guard: Option<super::Guard>,
}

/// What the script says when it is asked to approve a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Approver {
    #[default]
    Approve,
    Refuse,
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

/// A failure that is accepted, and always shown.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gap {
    pub probe: String,
    pub route: Option<String>,
    /// The one host that has the gap, in a scenario for several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub versions: Option<Versions>,
    pub reason: String,
    /// The last day on which the gap is accepted.
    #[serde(default, deserialize_with = "date")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<jiff::civil::Date>,
}

impl Gap {
    pub fn is_for(&self, host: &str) -> bool {
        self.host.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(host))
    }

    pub fn covers(&self, probe: &str, route: &str) -> bool {
        self.probe == probe && self.route.as_ref().is_none_or(|only| only == route)
    }

    /// A wrapper has no version.
    pub fn applies_to(&self, host: &str, version: Option<&semver::Version>) -> bool {
        self.is_for(host)
            && self.versions.as_ref().is_none_or(|versions| version.is_some_and(|version| versions.contains(version)))
    }

    pub fn has_expired(&self, today: jiff::civil::Date) -> bool {
        self.expires.is_some_and(|last_day| last_day < today)
    }
}

/// Takes a TOML date or a quoted one.
fn date<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<jiff::civil::Date>, D::Error> {
    let text = match Option::<toml::Value>::deserialize(deserializer)? {
        None => return Ok(None),
        Some(toml::Value::String(text)) => text,
        Some(other) => other.to_string(),
    };
    text.parse().map(Some).map_err(|_| serde::de::Error::custom(format!("`{text}` is not a date such as 2027-06-30")))
}

/// What is on trial.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Flags,
    Launcher,
    Wrapper,
}

impl Subject {
    /// The scenario's key for the subject's command.
    pub fn key(self) -> &'static str {
        match self {
            Subject::Flags => "args",
            Subject::Launcher => "launcher",
            Subject::Wrapper => "wrapper",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub source: Source,
    pub file: ScenarioFile,
    pub host: Option<HostChoice>,
    pub role: Role,
    /// The shipped probes, and the user's.
    pub catalog: Catalog,
}

impl Scenario {
    /// A shipped scenario by name, or a file.
    pub fn load(reference: &str) -> Result<Self> {
        Self::parse(super::SCENARIOS.named(reference)?)
    }

    pub fn parse(source: Source) -> Result<Self> {
        let file: ScenarioFile = source.parse()?;
        let mut catalog = Catalog::shipped()?;
        let host = file.host.as_ref().map(|host| HostChoice::referred(host, &source, &["host"])).transpose()?;
        catalog.add_probes(&file.probes, &source)?;
        let role = Role::parse(super::ROLES.referred(&file.role, &source, &["role"])?, &mut catalog)?;
        let scenario = Self { source, file, host, role, catalog };
        scenario.check_subject()?;
        scenario.check_probes()?;
        scenario.check_guard()?;
        Ok(scenario)
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn subject(&self) -> Subject {
        match (&self.file.launcher, &self.file.wrapper) {
            (Some(_), _) => Subject::Launcher,
            (_, Some(_)) => Subject::Wrapper,
            _ => Subject::Flags,
        }
    }

    /// The flags, or the launcher's or wrapper's command, as written.
    pub fn command(&self) -> &[String] {
        self.file.launcher.as_deref().or(self.file.wrapper.as_deref()).or(self.file.args.as_deref()).unwrap_or_default()
    }

    pub fn expect(&self, probe: &str) -> Option<Expect> {
        self.file.expect.get(probe).or(self.role.expect.get(probe)).copied()
    }

    fn check_subject(&self) -> Result<()> {
        let (file, subject) = (&self.file, self.subject());
        let given = [&file.args, &file.launcher, &file.wrapper].into_iter().flatten().count();
        let (key, problem) = if given > 1 {
            (subject.key(), "give only one of `args`, `launcher` and `wrapper`")
        } else if subject != Subject::Flags && self.command().is_empty() {
            (subject.key(), "the command is empty")
        } else if file.resume.as_ref().is_some_and(Vec::is_empty) {
            ("resume", "the command is empty")
        } else if subject == Subject::Wrapper && file.host.is_some() {
            ("host", "a wrapper runs each command itself, so it takes no `host`")
        } else if subject == Subject::Wrapper && file.resume.is_some() {
            ("resume", "a wrapper has no session to resume")
        } else if subject != Subject::Launcher && file.caught.is_some() {
            ("caught", "`caught` needs a `launcher`")
        } else if subject != Subject::Launcher && !file.shim_at.is_empty() {
            ("shim_at", "`shim_at` needs a `launcher`")
        } else if file.caught.is_some_and(|caught| !(1..=255).contains(&caught.exit_code)) {
            ("caught", "a launcher reports damage by failing: `exit_code` must be from 1 to 255")
        } else if file.timeout.is_some_and(|seconds| !(1..=600).contains(&seconds)) {
            ("timeout", "`timeout` must be from 1 to 600 seconds")
        } else if file.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            ("env", "a variable's name cannot be empty or hold `=`")
        } else {
            return Ok(());
        };
        Err(self.source.error(&[key], problem))
    }

    fn check_probes(&self) -> Result<()> {
        let known = |id: &str, keys: &[&str]| self.catalog.probe(id).map_err(|cause| self.source.error(keys, &cause));
        for id in self.file.expect.keys() {
            known(id, &["expect", id])?;
        }
        for (index, cell) in self.file.breaches.iter().enumerate() {
            known(cell.split('/').next().unwrap_or_default(), &["breaches", &index.to_string()])?;
        }
        for (index, gap) in self.file.gap.iter().enumerate() {
            let index = index.to_string();
            known(&gap.probe, &["gap", &index, "probe"])?;
            if gap.reason.trim().is_empty() {
                return Err(self.source.error(&["gap", &index, "reason"], "a gap needs a reason"));
            }
            if gap.versions.as_ref().is_some_and(|versions| !versions.is_fixed()) {
                return Err(self.source.error(&["gap", &index, "versions"], "a gap takes a version or a range"));
            }
        }
        Ok(())
    }
}
