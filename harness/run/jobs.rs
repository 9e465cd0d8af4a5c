//! From scenarios and `--host` choices to the runs that are to be made.

use crate::base::error::{Error, Exit, Result};
use crate::base::{ProbeId, Versions};
use crate::catalog::{Host, HostChoice, Layout, Policy, Scenario, SubjectKind};
use crate::install::{Cache, Installed};
use crate::plan::{Plan, Setting};
use semver::Version;

/// One run to be made.
pub struct Job<'a> {
    pub plan: Plan<'a>,
    /// The user's own copy of the host, to be tried in place of the cache's.
    pub own_copy: Option<Installed>,
    /// Why this version cannot be tried.
    pub(super) obstacle: Option<Error>,
}

impl<'a> Job<'a> {
    /// Checks every file; a bad one is exit 2. A version that cannot be scripted gives a job that ends in exit 3.
    pub fn new(scenario: &'a Scenario, host: Option<(&Host, Version)>, selection: &[ProbeId]) -> Result<Self> {
        Self::in_layout(scenario, &scenario.layouts[0], host, selection)
    }

    pub fn in_layout(
        scenario: &'a Scenario,
        layout: &Layout,
        host: Option<(&Host, Version)>,
        selection: &[ProbeId],
    ) -> Result<Self> {
        let (host, version, obstacle) = match host {
            None => (Host::wrapper()?, None, None),
            Some((host, version)) => match host.driven(&version, scenario.drive) {
                Ok(overlaid) => (overlaid, Some(version), None),
                Err(error) if error.exit == Exit::Unknown => (host.clone(), Some(version), Some(error)),
                Err(error) => return Err(error),
            },
        };
        Ok(Self {
            plan: Plan::new(scenario, Setting { host, version, layout: layout.clone() }, selection)?,
            own_copy: None,
            obstacle,
        })
    }

    pub fn scenario(&self) -> &'a Scenario {
        self.plan.context.scenario
    }

    pub fn host(&self) -> &Host {
        &self.plan.context.host
    }

    /// A wrapper has none.
    pub fn version(&self) -> Option<&Version> {
        self.plan.context.version.as_ref()
    }
}

/// The versions that a choice stands for, in ascending order. Only `latest` and ranges need the registry.
pub fn versions(cache: &Cache, host: &Host, wanted: Option<&Versions>) -> Result<Vec<Version>> {
    match (wanted, &host.file.install) {
        (Some(wanted), Some(package)) => cache.resolve(host.name(), package, wanted),
        _ => Ok(vec![host.file.pinned.clone()]),
    }
}

/// Pairs scenarios with their layouts and with hosts. `hosts` supplies the host of a scenario that has none, and the versions of one that has.
pub fn jobs<'a>(
    cache: &Cache,
    scenarios: &'a [Scenario],
    hosts: &[HostChoice],
    selection: &[ProbeId],
) -> Result<Vec<Job<'a>>> {
    let mut jobs = Vec::new();
    for (index, scenario) in scenarios.iter().enumerate() {
        if let Some(twin) = scenarios[..index].iter().find(|twin| twin.name() == scenario.name()) {
            return Err(same_name(twin, scenario));
        }
        for layout in &scenario.layouts {
            jobs.extend(of_scenario(cache, scenario, layout, hosts, selection)?);
        }
    }
    let is_used = |choice: &&HostChoice| {
        jobs.iter().any(|job| job.version().is_some() && job.host().name() == choice.host.name())
    };
    match hosts.iter().find(|choice| !is_used(choice)) {
        Some(choice) => Err(Error::usage(format!("--host {0}: none of the scenarios runs on {0}", choice.host.name()))),
        None => Ok(jobs),
    }
}

/// The runs that a policy requires, each once.
pub fn required_jobs<'a>(cache: &Cache, policy: &'a Policy, selection: &[ProbeId]) -> Result<Vec<Job<'a>>> {
    let mut jobs: Vec<Job> = Vec::new();
    for requirement in &policy.requirements {
        let choice =
            |wanted: &Versions| Some(HostChoice { host: requirement.host.clone()?, versions: Some(wanted.clone()) });
        let hosts: Vec<HostChoice> = requirement.versions.iter().filter_map(choice).collect();
        for layout in &requirement.scenario.layouts {
            for job in of_scenario(cache, &requirement.scenario, layout, &hosts, selection)? {
                match jobs.iter().find(|earlier| earlier.plan.title() == job.plan.title()) {
                    None => jobs.push(job),
                    Some(twin) if twin.scenario().source.text == job.scenario().source.text => {}
                    Some(twin) => return Err(same_name(twin.scenario(), job.scenario())),
                }
            }
        }
    }
    Ok(jobs)
}

fn same_name(one: &Scenario, other: &Scenario) -> Error {
    let (one, other) = (&one.source.label, &other.source.label);
    Error::usage(format!("{one} and {other} have the same name, so their evidence could not be told apart"))
}

fn of_scenario<'a>(
    cache: &Cache,
    scenario: &'a Scenario,
    layout: &Layout,
    hosts: &[HostChoice],
    selection: &[ProbeId],
) -> Result<Vec<Job<'a>>> {
    if scenario.subject.kind() == SubjectKind::Wrapper {
        return Ok(vec![Job::in_layout(scenario, layout, None, selection)?]);
    }
    let mut choices: Vec<HostChoice> =
        hosts.iter().filter_map(|choice| choice.applied_to(scenario.host.as_ref())).collect();
    if choices.is_empty() {
        let no_host = || scenario.source.error(&[], "the scenario has no `host`; add one, or give --host");
        choices.push(scenario.host.clone().ok_or_else(no_host)?);
    }
    let mut jobs: Vec<Job> = Vec::new();
    for HostChoice { host, versions: wanted } in &choices {
        for version in versions(cache, host, wanted.as_ref())? {
            if !jobs.iter().any(|job| job.host().name() == host.name() && job.version() == Some(&version)) {
                jobs.push(Job::in_layout(scenario, layout, Some((host, version)), selection)?);
            }
        }
    }
    Ok(jobs)
}
