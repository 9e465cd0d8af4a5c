//! The only loop: plan, worlds, what the judge still needs, and the evidence.

mod describe;
mod jobs;
mod machine;
mod memo;
mod pool;
mod privacy;
mod record;
mod stage;
mod trial;

pub use jobs::{Job, jobs, required_jobs, versions};
pub use machine::{helper_version, needed_programs};
pub use record::Files;

use crate::base::digest;
use crate::base::error::Result;
use crate::evidence::{Run, Store};
use crate::install::Cache;
use crate::protocol::WorldRecord;
use pool::Pool;
use std::path::PathBuf;
use std::sync::OnceLock;
use trial::Trials;

/// What a caller may want to show.
pub enum Event<'a> {
    Installing(String),
    Progress(String),
    /// In a check: a host's name, and the cells of its surveys by the plain shell, before any control.
    Glance(&'a str, &'a [crate::protocol::Cell]),
    Finished(&'a Run),
}

pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);

/// A new directory for evidence, where the user names none.
pub fn default_out() -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    PathBuf::from(format!("evidence/runs/{now}-{}", &digest::random_word()[2..6]))
}

/// As many worlds at once as there are cores, up to a number that memory allows everywhere.
pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
}

/// Runs the jobs with at most `workers` worlds at a time. Each run is stored as it ends.
pub fn execute(cache: &Cache, jobs: &[Job], workers: usize, store: &Store, listener: Listener) -> Result<Vec<Run>> {
    let trials = Trials::new(cache, workers, listener)?;
    let failure = OnceLock::new();
    let runs = Pool::new(workers.min(jobs.len()))?.map(jobs, |position, job| {
        // Where evidence cannot be stored, further runs would be lost.
        if failure.get().is_some() {
            return None;
        }
        match trials.run(job).and_then(|(run, files)| store.add(position, run, files)) {
            Ok(run) => {
                listener(Event::Finished(&run));
                Some(run)
            }
            Err(error) => {
                failure.get_or_init(|| error);
                None
            }
        }
    });
    match failure.into_inner() {
        Some(error) => Err(error),
        None => Ok(runs.into_iter().flatten().collect()),
    }
}

/// Makes one run, and leaves it to the caller to store it with its files.
pub fn once(cache: &Cache, job: &Job, listener: Listener) -> Result<(Run, record::Files)> {
    Trials::new(cache, default_jobs(), listener)?.run(job)
}

/// Asks the host for the faults of the scenario's settings, and runs each of these hooks once. Stores nothing.
pub fn validate(
    cache: &Cache,
    job: &Job,
    hooks: &[(crate::base::StepId, String)],
    listener: Listener,
) -> Result<trial::Validation> {
    Trials::new(cache, default_jobs(), listener)?.validate(job, hooks)
}

/// Starts the subject once, with no probe, and stores nothing. Gives the fault that a run would have.
pub fn rehearse(cache: &Cache, job: &Job, listener: Listener) -> Result<(WorldRecord, Option<String>)> {
    Trials::new(cache, 1, listener)?.rehearse(job)
}
