//! From a policy to the runs that it requires, each with today's digests and questions.

use super::{Finding, Offence};
use crate::base::Versions;
use crate::base::error::{Exit, Result};
use crate::catalog::{Drive, Host, Layout, Policy, Requirement, Scenario, run_name};
use crate::install::Cache;
use crate::run::Job;
use jiff::civil::Date;
use semver::Version;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

pub struct Demand<'a> {
    pub title: String,
    /// As evidence has it.
    pub version: String,
    pub refresh: Vec<String>,
    pub digests: Rc<BTreeMap<String, String>>,
    pub today: Date,
    /// Shared by the versions that have the same plan, so its own version may be another.
    pub job: Rc<Job<'a>>,
}

impl Demand<'_> {
    pub fn scenario(&self) -> &Scenario {
        self.job.scenario()
    }

    pub fn host(&self) -> &str {
        self.job.host().name()
    }
}

/// Versions that cannot be resolved are a finding, not an error, so that they hide no breach elsewhere.
pub fn all<'a>(
    cache: &Cache,
    policy: &'a Policy,
    today: Date,
) -> Result<Vec<std::result::Result<Demand<'a>, Finding<'static>>>> {
    let mut resolved = HashMap::new();
    let mut demands = Vec::new();
    let in_each_layout =
        |requirement: &'a Requirement| requirement.scenario.layouts.iter().map(move |layout| (requirement, layout));
    for (requirement, layout) in policy.requirements.iter().flat_map(in_each_layout) {
        let mut versions = BTreeSet::new();
        let Some(host) = &requirement.host else {
            demands.extend(of_versions(requirement, layout, [None], today)?.into_iter().map(Ok));
            continue;
        };
        for wanted in &requirement.versions {
            let resolve = || crate::run::versions(cache, host, Some(wanted));
            match resolved.entry((&host.source.label, wanted.to_string())).or_insert_with(resolve) {
                Ok(found) => versions.extend(found.iter().cloned().map(Some)),
                Err(error) if error.exit == Exit::Usage => return Err(error.clone()),
                Err(error) => demands.push(Err(Finding {
                    title: title(requirement, layout, host.name(), &wanted.to_string()),
                    refresh: refresh(requirement, layout, Some(wanted)),
                    lack: Some(Offence::doubt("unresolved", &error.message)),
                    runs: Vec::new(),
                })),
            }
        }
        demands.extend(of_versions(requirement, layout, versions, today)?.into_iter().map(Ok));
    }
    Ok(demands)
}

/// Hashes the files once, and plans once for each set of overlays.
fn of_versions<'a>(
    requirement: &'a Requirement,
    layout: &Layout,
    versions: impl IntoIterator<Item = Option<Version>>,
    today: Date,
) -> Result<Vec<Demand<'a>>> {
    let scenario = &requirement.scenario;
    let mut jobs: HashMap<_, Rc<Job>> = HashMap::new();
    let mut demands: Vec<Demand> = Vec::new();
    for version in versions {
        let host = requirement.host.as_ref().zip(version.clone());
        let variant = host.as_ref().map(|(host, version)| variant(host, version, scenario.drive));
        let job =
            jobs.get(&variant).cloned().map_or_else(|| Job::in_layout(scenario, layout, host, &[]).map(Rc::new), Ok)?;
        jobs.insert(variant, job.clone());
        let digests =
            demands.first().map_or_else(|| job.plan.digests().map(Rc::new), |first| Ok(first.digests.clone()))?;
        let text = version.as_ref().map(Version::to_string).unwrap_or_default();
        demands.push(Demand {
            title: title(requirement, layout, job.host().name(), &text),
            version: text,
            today,
            refresh: refresh(requirement, layout, version.map(Versions::from).as_ref()),
            digests,
            job,
        });
    }
    Ok(demands)
}

/// All that [`Host::driven`] asks of a version.
fn variant(host: &Host, version: &Version, drive: Drive) -> (bool, Vec<bool>) {
    let too_old = host.file.oldest.as_ref().is_some_and(|oldest| version < oldest);
    (too_old, host.file.overlay.iter().map(|overlay| overlay.applies_to(version, drive)).collect())
}

fn title(requirement: &Requirement, layout: &Layout, host: &str, version: &str) -> String {
    let name = run_name(requirement.scenario.name(), &layout.name, requirement.scenario.drive);
    format!("{name} on {host} {version}").trim_end().to_owned()
}

fn refresh(requirement: &Requirement, layout: &Layout, versions: Option<&Versions>) -> Vec<String> {
    let host = requirement.host.as_ref().zip(versions);
    let host = host.map(|(host, versions)| format!("{}@{versions}", host.source.reference()));
    requirement.scenario.command_line(&layout.name, host)
}
