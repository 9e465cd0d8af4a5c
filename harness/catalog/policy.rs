//! A gate policy: the runs that a release needs.

use super::{
    Drive, Host, HostChoice, LAUNCH_TRIALS, Layout, OneOrSeveral, RECOMMENDED, SCENARIOS, Scenario, Source, SubjectKind,
};
use crate::base::error::Result;
use crate::base::{LayoutName, Versions};
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::Path;

/// The name that `sandproof init` gives a policy.
pub const USUAL_POLICY: &str = "sandproof-policy.toml";

/// What must be in the evidence before `sandproof gate` passes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyFile {
    /// At least one.
    #[serde(default)]
    pub require: Vec<Require>,
}

/// A full run of one scenario on each of some versions.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Require {
    /// A shipped scenario, or a file relative to the policy.
    pub scenario: Option<String>,
    /// In place of `scenario`: each shipped one of a kind.
    pub every: Option<Shipped>,
    /// A shipped host or a host file, for a scenario that names none.
    pub host: Option<String>,
    /// The default is the version that `sandproof run` takes: the pinned one, unless `host` names another.
    pub versions: Option<Vec<Versions>>,
    /// One layout or several. The default is the scenario's.
    pub layout: Option<OneOrSeveral>,
    /// The default is the scenario's.
    pub drive: Option<Drive>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Shipped {
    /// The recommended recipes.
    Recipe,
    /// `sandproof launch`, in both roles on each host.
    Launch,
    /// The same, on the hosts that have a kernel sandbox of their own.
    SandboxedLaunch,
}

impl Shipped {
    fn sources(self) -> Result<Vec<Source>> {
        match self {
            Self::Recipe => Ok(RECOMMENDED.all()),
            Self::Launch => Ok(LAUNCH_TRIALS.all()),
            Self::SandboxedLaunch => {
                let mut sandboxed = Vec::new();
                for source in LAUNCH_TRIALS.all() {
                    let launching = Scenario::parse(source.clone())?.host.and_then(|choice| choice.host.file.launch);
                    sandboxed.extend(launching.is_some_and(|launching| !launching.needs.is_empty()).then_some(source));
                }
                Ok(sandboxed)
            }
        }
    }
}

#[derive(Debug)]
pub struct Policy {
    pub requirements: Vec<Requirement>,
}

#[derive(Debug)]
pub struct Requirement {
    pub scenario: Scenario,
    /// A wrapper has neither a host nor versions.
    pub host: Option<Host>,
    pub versions: Vec<Versions>,
}

impl Policy {
    pub fn load(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        let file: PolicyFile = source.parse()?;
        if file.require.is_empty() {
            let problem = "the policy requires nothing, so it would pass anything; add a `[[require]]` table";
            return Err(source.error(&["require"], problem));
        }
        let mut requirements: Vec<Requirement> = Vec::new();
        for (index, require) in file.require.iter().enumerate() {
            let index = index.to_string();
            let scenarios = match (&require.scenario, require.every) {
                (Some(name), None) => vec![SCENARIOS.referred(name, &source, &["require", &index, "scenario"])?],
                (None, Some(kind)) => kind.sources()?,
                (Some(_), Some(_)) => {
                    return Err(source.error(&["require", &index, "every"], "give only one of `scenario` and `every`"));
                }
                (None, None) => return Err(source.error(&["require", &index], "missing key `scenario`")),
            };
            for scenario in scenarios {
                let next = Requirement::new(require, scenario, &source, &index)?;
                match requirements.iter_mut().find(|earlier| earlier.subject() == next.subject()) {
                    Some(earlier) => earlier.versions.extend(next.versions),
                    None => requirements.push(next),
                }
            }
        }
        Ok(Self { requirements })
    }
}

impl Requirement {
    fn new(require: &Require, source: Source, policy: &Source, index: &str) -> Result<Self> {
        let keys = |key| ["require", index, key];
        let refuse = |key, problem: &str| Err(policy.error(&keys(key), problem));
        let mut scenario = Scenario::parse(source)?.in_drive(require.drive)?;
        if let Some(names) = &require.layout {
            scenario.layouts = Layout::referred(names, policy, &keys("layout"))?;
        }
        if scenario.subject.kind() == SubjectKind::Wrapper {
            return match (&require.host, require.versions.as_deref()) {
                (Some(_), _) => refuse("host", "the scenario is a wrapper, which has no host"),
                (_, Some([_, ..])) => refuse("versions", "the scenario is a wrapper, which has no versions"),
                _ => Ok(Self { scenario, host: None, versions: Vec::new() }),
            };
        }
        let named = require.host.as_ref().map(|host| HostChoice::referred(host, policy, &keys("host"))).transpose()?;
        if require.versions.is_some() && named.as_ref().is_some_and(|named| named.versions.is_some()) {
            return refuse("versions", "`host` names versions too; give them in one place");
        }
        let choice = match (named, &scenario.host) {
            (None, None) => return refuse("scenario", "the scenario has no `host`; add one to it, or to this table"),
            (None, Some(own)) => own.clone(),
            (Some(named), own) => match named.applied_to(own.as_ref()) {
                Some(choice) => choice,
                None => {
                    return refuse(
                        "host",
                        &format!("the scenario runs on {}", own.as_ref().map_or("", |own| own.host.name())),
                    );
                }
            },
        };
        let default = || vec![choice.versions.clone().unwrap_or_else(|| choice.host.file.pinned.clone().into())];
        let versions = require.versions.clone().unwrap_or_else(default);
        if versions.is_empty() {
            return refuse("versions", "the list is empty; name a version, or leave the key out for the pinned one");
        }
        Ok(Self { scenario, host: Some(choice.host), versions })
    }

    /// All that it requires but the versions.
    fn subject(&self) -> (&str, Option<&str>, Vec<&LayoutName>, Drive) {
        let layouts = self.scenario.layouts.iter().map(|layout| &layout.name).collect();
        (
            &self.scenario.source.label,
            self.host.as_ref().map(|host| host.source.label.as_str()),
            layouts,
            self.scenario.drive,
        )
    }
}
