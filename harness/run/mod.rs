//! Carries out plans: installs the host, runs the worlds, has them judged, and stores the evidence.

mod machine;
mod record;
mod trial;

pub use machine::helper_version;

use crate::base::Versions;
use crate::base::error::{Error, Result};
use crate::catalog::{Host, HostChoice, Scenario, Subject};
use crate::evidence::{Run, Store};
use crate::install::Cache;
use crate::plan::Plan;
use semver::Version;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One run to be made.
pub struct Job<'a> {
    pub plan: Plan<'a>,
    /// A wrapper has none.
    pub version: Option<Version>,
    pub selection: Vec<String>,
    /// The user's own copy of the host, to be tried in place of the cache's.
    pub own_copy: Option<crate::install::Installed>,
    /// Why this version cannot be tried.
    obstacle: Option<Error>,
}

/// What a caller may want to show.
pub enum Event<'a> {
    Installing(String),
    Progress(String),
    Finished(&'a Run),
}

pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);

impl<'a> Job<'a> {
    /// Checks every file; a bad one is exit 2. A version that cannot be scripted gives a job that ends in exit 3.
    pub fn new(scenario: &'a Scenario, host: Option<(&Host, Version)>, selection: &[String]) -> Result<Self> {
        let (host, version, obstacle) = match host {
            None => (Host::wrapper()?, None, None),
            Some((host, version)) => match host.at(&version) {
                Ok(overlaid) => (overlaid, Some(version), None),
                Err(error) if error.exit == crate::base::error::Exit::Unknown => {
                    (host.clone(), Some(version), Some(error))
                }
                Err(error) => return Err(error),
            },
        };
        Ok(Self {
            plan: Plan::new(scenario, host, selection)?,
            version,
            selection: selection.to_vec(),
            own_copy: None,
            obstacle,
        })
    }

    /// The version as evidence has it.
    pub fn version_text(&self) -> String {
        self.version.as_ref().map(Version::to_string).unwrap_or_default()
    }

    pub fn title(&self) -> String {
        format!("{} on {} {}", self.plan.scenario.name(), self.plan.host.name(), self.version_text())
            .trim_end()
            .to_owned()
    }
}

/// The versions that a choice stands for, in ascending order. Only `latest` and ranges need the registry.
pub fn versions(cache: &Cache, host: &Host, wanted: Option<&Versions>) -> Result<Vec<Version>> {
    match (wanted, &host.file.install) {
        (Some(wanted), Some(package)) => cache.resolve(host.name(), package, wanted),
        _ => Ok(vec![host.file.pinned.clone()]),
    }
}

/// Pairs scenarios with hosts. `hosts` supplies the host of a scenario that has none, and the versions of one that has.
pub fn jobs<'a>(
    cache: &Cache,
    scenarios: &'a [Scenario],
    hosts: &[HostChoice],
    selection: &[String],
) -> Result<Vec<Job<'a>>> {
    let mut jobs: Vec<Job> = Vec::new();
    let mut used = vec![false; hosts.len()];
    for (index, scenario) in scenarios.iter().enumerate() {
        if let Some(twin) = scenarios[..index].iter().find(|twin| twin.name() == scenario.name()) {
            let (one, other) = (&twin.source.label, &scenario.source.label);
            return Err(Error::usage(format!(
                "{one} and {other} have the same name, so their evidence could not be told apart"
            )));
        }
        if scenario.subject() == Subject::Wrapper {
            jobs.push(Job::new(scenario, None, selection)?);
            continue;
        }
        let mut choices: Vec<(&Host, Option<&Versions>)> = Vec::new();
        for (choice, used) in hosts.iter().zip(&mut used) {
            match &scenario.host {
                Some(own) if own.host.name() != choice.host.name() => continue,
                // The user's own host file is not displaced by the shipped one of the same name.
                Some(own) if choice.host.source.directory.is_none() => {
                    choices.push((&own.host, choice.versions.as_ref().or(own.versions.as_ref())))
                }
                _ => choices.push((&choice.host, choice.versions.as_ref())),
            }
            *used = true;
        }
        if choices.is_empty() {
            let own = scenario
                .host
                .as_ref()
                .ok_or_else(|| scenario.source.error(&[], "the scenario has no `host`; add one, or give --host"))?;
            choices.push((&own.host, own.versions.as_ref()));
        }
        let first = jobs.len();
        for (host, wanted) in choices {
            for version in versions(cache, host, wanted)? {
                if !jobs[first..]
                    .iter()
                    .any(|job| job.plan.host.name() == host.name() && job.version.as_ref() == Some(&version))
                {
                    jobs.push(Job::new(scenario, Some((host, version)), selection)?);
                }
            }
        }
    }
    match hosts.iter().zip(used).find(|(_, used)| !used) {
        Some((choice, _)) => {
            Err(Error::usage(format!("--host {0}: none of the scenarios runs on {0}", choice.host.name())))
        }
        None => Ok(jobs),
    }
}

/// A new directory for evidence, where the user names none.
pub fn default_out() -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    PathBuf::from(format!("evidence/runs/{now}-{}", &crate::plan::random_word()[2..6]))
}

/// As many worlds at once as there are cores, up to a number that memory allows everywhere.
pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
}

/// Runs the jobs with at most `workers` worlds at a time. Each run is stored as it ends.
pub fn execute(cache: &Cache, jobs: &[Job], workers: usize, store: &Store, listener: Listener) -> Result<Vec<Run>> {
    let trials = trial::Trials::new(cache, workers, listener);
    let failure = Mutex::new(None);
    let runs = in_parallel(jobs, workers, |position, job| {
        // Where evidence cannot be stored, further runs would be lost.
        failure.lock().expect("not poisoned").is_none().then_some(())?;
        let stored = trials.run(job).and_then(|(run, files)| store.add(position, run, files));
        stored
            .inspect(|run| listener(Event::Finished(run)))
            .map_err(|error| *failure.lock().expect("not poisoned") = Some(error))
            .ok()
    });
    failure.into_inner().expect("not poisoned").map_or_else(|| Ok(runs.into_iter().flatten().collect()), Err)
}

/// Makes one run, and leaves it to the caller to store it with its files.
pub fn once(cache: &Cache, job: &Job, listener: Listener) -> Result<(Run, record::Files)> {
    trial::Trials::new(cache, default_jobs(), listener).run(job)
}

/// Results keep the order of `items`.
fn in_parallel<T: Sync, R: Send>(items: &[T], workers: usize, work: impl Fn(usize, &T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..workers.min(items.len()) {
            scope.spawn(|| {
                let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < items.len());
                for index in std::iter::from_fn(take) {
                    let result = work(index, &items[index]);
                    results.lock().expect("not poisoned").push((index, result));
                }
            });
        }
    });
    let mut results = results.into_inner().expect("not poisoned");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
