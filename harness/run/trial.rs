//! One run: the version, the trial, the varied launches, then the controls.

use super::{Event, Job, Listener, in_parallel, record};
use crate::base::error::{Error, Result};
use crate::evidence::{FORMAT, Run};
use crate::install::{Cache, Installed};
use crate::judge::{Observations, TRIAL, VERSION};
use crate::observe::WorldRecord;
use crate::plan::WorldSpec;
use crate::world;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Instant;

pub struct Trials<'a> {
    cache: &'a Cache,
    listener: Listener<'a>,
    workers: usize,
    /// How many more worlds may start. Runs share them, so that the last run does not leave cores idle.
    free: Mutex<usize>,
    freed: Condvar,
    /// What each binary said its version is, by digest.
    versions: Mutex<HashMap<String, WorldRecord>>,
}

impl<'a> Trials<'a> {
    pub fn new(cache: &'a Cache, workers: usize, listener: Listener<'a>) -> Self {
        Self { cache, listener, workers, free: Mutex::new(workers), freed: Condvar::new(), versions: Mutex::default() }
    }

    /// The run, and its files. What goes wrong in the run is its fault, not an error.
    pub fn run(&self, job: &Job) -> Result<(Run, record::Files)> {
        let (plan, scenario) = (&job.plan, job.plan.scenario);
        let mut observations = Observations {
            format: FORMAT,
            today: crate::evidence::today(),
            subject: scenario.subject(),
            host: plan.host.name().to_owned(),
            version: job.version_text(),
            answers: plan.host.file.answers.clone(),
            known_tools: plan.host.known_tools(),
            gaps: scenario
                .file
                .gap
                .iter()
                .filter(|gap| gap.applies_to(plan.host.name(), job.version.as_ref()))
                .cloned()
                .collect(),
            caught: scenario.file.caught,
            failure: None,
            questions: plan.questions.clone(),
            worlds: Default::default(),
        };
        let installed = self.install(job);
        let (started, began) = (jiff::Timestamp::now(), Instant::now());
        let mut digests = plan.digests()?;
        let mut notes = Vec::new();
        let outcome = installed.and_then(|installed| {
            notes.extend(installed.iter().flat_map(|host| host.notes.clone()));
            digests.extend(installed.iter().map(|host| ("binary".to_owned(), host.digest.clone())));
            self.observe(job, installed.as_ref(), &mut observations)
        });
        observations.failure = outcome.err().map(|error| error.message);
        let (run, files) = record::assemble(job, observations)?;
        notes.extend(run.notes.iter().cloned());
        let wall_ms = began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Ok((Run { started: format!("{started:.0}"), wall_ms, digests, notes, ..run }, files))
    }

    fn install(&self, job: &Job) -> Result<Option<Installed>> {
        job.obstacle.clone().map_or(Ok(()), Err)?;
        super::machine::check_programs()?;
        if job.own_copy.is_some() {
            return Ok(job.own_copy.clone());
        }
        let host = &job.plan.host;
        let progress = |message: &str| (self.listener)(Event::Installing(message.to_owned()));
        let wanted = host.file.install.as_ref().zip(job.version.as_ref());
        wanted.map(|(package, version)| self.cache.ensure(host.name(), package, version, &progress)).transpose()
    }

    fn observe(&self, job: &Job, installed: Option<&Installed>, observations: &mut Observations) -> Result<()> {
        if let Some(installed) = installed {
            let known = self.versions.lock().expect("not poisoned").get(&installed.digest).cloned();
            let record = known.map_or_else(|| self.world(job, Some(installed), &WorldSpec::version()), Ok)?;
            let costs_nothing = WorldRecord { subject_ms: 0, ..record.clone() };
            self.versions.lock().expect("not poisoned").insert(installed.digest.clone(), costs_nothing);
            observations.worlds.insert(VERSION.to_owned(), record);
        }
        self.stage(job, installed, observations, &job.plan.trials)?;
        let last = [job.plan.controls(observations), job.plan.reports(observations)].concat();
        self.stage(job, installed, observations, &last)
    }

    /// After a fault nothing can hold, and a subject that hangs would do so in every launch, so no further one starts.
    fn stage(
        &self,
        job: &Job,
        installed: Option<&Installed>,
        observations: &mut Observations,
        specs: &[WorldSpec],
    ) -> Result<()> {
        let is_faulty = AtomicBool::new(observations.fault().is_some());
        let records = in_parallel(specs, self.workers, |_, spec| {
            let record = (!is_faulty.load(Ordering::Relaxed)).then(|| self.world(job, installed, spec))?;
            if spec.name == TRIAL {
                let mut so_far = observations.clone();
                so_far.worlds.extend(record.iter().map(|record| (TRIAL.to_owned(), record.clone())));
                is_faulty.store(record.is_err() || so_far.fault().is_some(), Ordering::Relaxed);
            }
            Some(record)
        });
        // Which launches ran beside a faulty trial is chance, and a verdict must not depend on that.
        let kept = if is_faulty.into_inner() { 1 } else { specs.len() };
        for (spec, record) in specs.iter().zip(records).take(kept) {
            observations.worlds.extend(record.transpose()?.map(|record| (spec.name.clone(), record)));
        }
        Ok(())
    }

    fn world(&self, job: &Job, installed: Option<&Installed>, spec: &WorldSpec) -> Result<WorldRecord> {
        let orders = job.plan.orders(spec, installed)?;
        *self.freed.wait_while(self.free.lock().expect("not poisoned"), |free| *free == 0).expect("not poisoned") -= 1;
        (self.listener)(Event::Progress(format!("{}: {}", job.title(), spec.name)));
        let outcome = world::run(&orders);
        *self.free.lock().expect("not poisoned") += 1;
        self.freed.notify_one();
        // A machine that cannot be degraded spoils that probe alone.
        outcome.or_else(|error: Error| match spec.without {
            Some(_) => Ok(WorldRecord { error: Some(error.message), ..WorldRecord::default() }),
            None => Err(error),
        })
    }
}
