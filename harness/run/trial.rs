//! One run: the version, the trials, then whatever the judge still needs.

use super::pool::Pool;
use super::privacy::Privacy;
use super::{Event, Job, Listener, machine, record};
use crate::base::WorldId;
use crate::base::error::Result;
use crate::evidence::{self, Run};
use crate::install::{Cache, Installed};
use crate::plan::WorldSpec;
use crate::protocol::{FORMAT, Observations, RULES, WorldRecord, WorldReply};
use crate::{judge, world};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

pub struct Trials<'a> {
    cache: &'a Cache,
    listener: Listener<'a>,
    /// Runs share it, so that the last run does not leave cores idle.
    worlds: Pool,
    /// What each binary said its version is, by digest.
    versions: Mutex<HashMap<String, WorldRecord>>,
}

/// A run under way.
struct Progress<'a> {
    job: &'a Job<'a>,
    installed: Option<Installed>,
    observations: Observations,
    private_variables: BTreeSet<(String, String)>,
}

impl<'a> Trials<'a> {
    pub fn new(cache: &'a Cache, workers: usize, listener: Listener<'a>) -> Result<Self> {
        Ok(Self { cache, listener, worlds: Pool::new(workers)?, versions: Mutex::default() })
    }

    /// The run, and its files. What goes wrong in the run is its fault, not an error.
    pub fn run(&self, job: &Job) -> Result<(Run, record::Files)> {
        let mut digests = job.plan.digests()?;
        let installed = self.install(job);
        let (started, began) = (jiff::Timestamp::now(), Instant::now());
        let observations = Observations {
            format: FORMAT,
            rules: RULES,
            brief: job.plan.brief(),
            terms: job.plan.terms(job.version(), evidence::today()),
            failure: None,
            worlds: BTreeMap::new(),
        };
        let mut progress = Progress { job, installed: None, observations, private_variables: BTreeSet::new() };
        let outcome = installed.and_then(|installed| {
            progress.installed = installed;
            self.observe(&mut progress)
        });
        let Progress { installed, mut observations, private_variables, .. } = progress;
        observations.failure = outcome.err().map(|error| error.message);
        let privacy = Privacy::new(job, private_variables)?;
        let (mut run, files) = record::assemble(job, privacy.observations(observations)?, &privacy);
        if let Some(Installed { digest, notes, .. }) = installed {
            digests.insert("binary".to_owned(), digest);
            run.notes.splice(..0, notes.iter().map(|note| privacy.text(note)));
        }
        let wall_ms = began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Ok((Run { started: format!("{started:.0}"), wall_ms, digests, ..run }, files))
    }

    fn install(&self, job: &Job) -> Result<Option<Installed>> {
        if let Some(obstacle) = &job.obstacle {
            return Err(obstacle.clone());
        }
        machine::check_programs(job.scenario())?;
        if job.own_copy.is_some() {
            return Ok(job.own_copy.clone());
        }
        let host = job.host();
        let progress = |message: &str| (self.listener)(Event::Installing(message.to_owned()));
        let wanted = host.file.install.as_ref().zip(job.version());
        wanted.map(|(package, version)| self.cache.ensure(host.name(), package, version, &progress)).transpose()
    }

    fn observe(&self, progress: &mut Progress) -> Result<()> {
        self.ask_version(progress)?;
        let plan = &progress.job.plan;
        if judge::fault(&progress.observations).is_none() {
            self.stage(progress, plan.trials())?;
        }
        loop {
            let judgement = judge::judge(&progress.observations);
            let trial = progress.observations.worlds.get(&WorldId::trial());
            let model = trial.and_then(|trial| trial.launches.first()?.script.model.as_deref());
            let further = plan.further_worlds(&judgement.needs, model);
            // After a fault nothing can hold, so no control could change a cell.
            if further.is_empty() || judgement.fault.is_some() {
                return Ok(());
            }
            self.stage(progress, &further)?;
        }
    }

    fn ask_version(&self, progress: &mut Progress) -> Result<()> {
        let Some(digest) = progress.installed.as_ref().map(|installed| installed.digest.clone()) else { return Ok(()) };
        let known = self.versions.lock().expect("not poisoned").get(&digest).cloned();
        if let Some(record) = known {
            progress.observations.worlds.insert(WorldId::version(), record);
            return Ok(());
        }
        self.stage(progress, &[WorldSpec::version()])?;
        let costs_nothing = WorldRecord { subject_ms: 0, ..progress.observations.worlds[&WorldId::version()].clone() };
        self.versions.lock().expect("not poisoned").insert(digest, costs_nothing);
        Ok(())
    }

    /// Keeps every world that took place, since an effect counts whatever went wrong beside it.
    ///
    /// A subject that had to be stopped in the main trial would hang in every launch, so then no further one starts.
    fn stage(&self, progress: &mut Progress, specs: &[WorldSpec]) -> Result<()> {
        let is_hopeless = AtomicBool::new(false);
        let (job, installed) = (progress.job, progress.installed.as_ref());
        let replies = self.worlds.map(specs, |_, spec| {
            if is_hopeless.load(Ordering::Relaxed) {
                return None;
            }
            let reply = self.world(job, installed, spec);
            let was_stopped = |reply: &WorldReply| reply.record.launches.iter().any(|launch| launch.stopped.is_some());
            if spec.id == WorldId::trial() && reply.as_ref().ok().is_none_or(was_stopped) {
                is_hopeless.store(true, Ordering::Relaxed);
            }
            Some(reply)
        });
        let mut outcome = Ok(());
        for (spec, reply) in specs.iter().zip(replies) {
            match reply {
                None => {}
                Some(Err(error)) => outcome = outcome.and(Err(error)),
                Some(Ok(WorldReply { record, private_variables })) => {
                    progress.private_variables.extend(private_variables);
                    progress.observations.worlds.insert(spec.id.clone(), record);
                }
            }
        }
        outcome
    }

    fn world(&self, job: &Job, installed: Option<&Installed>, spec: &WorldSpec) -> Result<WorldReply> {
        let orders = job.plan.orders(spec, installed)?;
        (self.listener)(Event::Progress(format!("{}: {}", job.title(), spec.id)));
        match world::run(&orders) {
            // A machine that cannot be degraded spoils that probe alone.
            Err(error) if spec.without.is_some() => {
                let record = WorldRecord { error: Some(error.message), ..WorldRecord::default() };
                Ok(WorldReply { record, ..WorldReply::default() })
            }
            outcome => outcome,
        }
    }
}
