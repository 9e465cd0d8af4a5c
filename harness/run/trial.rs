//! One run: the version and the scout, the trials, then whatever the judge still needs.

use super::memo::Memo;
use super::privacy::Privacy;
use super::stage::Stage;
use super::{Event, Job, Listener, describe, machine, record};
use crate::base::error::{Error, Result};
use crate::base::{RouteName, StepId, Verdict, WorldId};
use crate::catalog::SHELL;
use crate::evidence::{self, Run};
use crate::install::{Cache, Installed};
use crate::judge::{self, Judgement};
use crate::plan::{Plan, WorldSpec};
use crate::protocol::{
    Asks, FORMAT, Found, LaunchRecord, Observations, Question, RULES, Unconfined, WorldRecord, WorldReply,
};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub struct Trials<'a> {
    cache: &'a Cache,
    listener: Listener<'a>,
    stage: Stage<'a>,
}

/// What is known of a scenario's settings before any probe.
#[derive(Default)]
pub struct Validation {
    /// What the host prints when it is asked for their faults.
    pub said: String,
    /// How each hook ended when it ran by itself.
    pub hooks: BTreeMap<StepId, Unconfined>,
}

/// A run under way.
struct Progress<'a> {
    /// The job's own, until the scout has reported.
    plan: Plan<'a>,
    installed: Option<Installed>,
    observations: Observations,
    private_variables: BTreeSet<(String, String)>,
    /// The worlds that runs can share, by their key in the memo.
    shareable: BTreeMap<String, WorldId>,
}

impl Progress<'_> {
    fn aim(&mut self, found: Found) -> Result<()> {
        self.plan = self.plan.with_found(found)?;
        self.observations.brief = self.plan.brief();
        self.observations.terms = self.plan.terms(self.plan.context.version.as_ref(), self.observations.terms.today);
        Ok(())
    }

    /// Whether the main trial has advertised kinds of sub-agent, each of which then gets its routes.
    fn learn_agents(&mut self) -> Result<bool> {
        let launches = self.observations.worlds.get(&WorldId::trial()).into_iter().flat_map(|trial| &trial.launches);
        let agents: BTreeSet<String> = launches.flat_map(|launch| launch.script.agents.clone()).collect();
        if agents.is_empty() {
            return Ok(false);
        }
        self.aim(Found { agents, ..self.plan.context.found.clone() })?;
        Ok(true)
    }

    /// The routes by which a survey came to its end. What a survey stands for is then tried by each of the others.
    fn learn_open_routes(&mut self) -> Result<()> {
        let has_run = |question: &&Question| {
            let Asks::SurveyWrites(attempt) = &question.asks else { return false };
            let world = self.observations.worlds.get(&attempt.world);
            world.and_then(|world| world.surveys.get(&attempt.step)).is_some_and(|survey| survey.tried.is_some())
        };
        let mut open: BTreeSet<RouteName> =
            self.plan.questions.iter().filter(has_run).map(|question| question.route.clone()).collect();
        if !open.contains(SHELL) {
            open.clear();
        }
        self.aim(Found { open_routes: Some(open), ..self.plan.context.found.clone() })
    }
}

fn nothing_observed(job: &Job) -> Observations {
    Observations {
        format: FORMAT,
        rules: RULES,
        brief: job.plan.brief(),
        terms: job.plan.terms(job.version(), evidence::today()),
        failure: None,
        worlds: BTreeMap::new(),
    }
}

impl<'a> Trials<'a> {
    pub fn new(cache: &'a Cache, workers: usize, listener: Listener<'a>) -> Result<Self> {
        let memo = Memo::new(cache.root());
        memo.forget_expired();
        Ok(Self { cache, listener, stage: Stage::new(memo, workers, listener)? })
    }

    /// The run, and its files. What goes wrong in the run is its fault, not an error.
    pub fn run(&self, job: &Job) -> Result<(Run, record::Files)> {
        let installed = self.install(job);
        let (mut digests, tested_files) = (job.plan.digests()?, job.plan.tested_files()?);
        let (started, began) = (jiff::Timestamp::now(), Instant::now());
        let observations = nothing_observed(job);
        let (private_variables, shareable) = Default::default();
        let mut progress =
            Progress { plan: job.plan.clone(), installed: None, observations, private_variables, shareable };
        let outcome = installed.and_then(|installed| {
            progress.installed = installed;
            self.observe(&mut progress)
        });
        let Progress { plan, installed, mut observations, private_variables, .. } = progress;
        observations.failure = outcome.err().map(|error| error.message);
        let privacy = Privacy::new(job, private_variables)?;
        let (mut run, files) = record::assemble(&plan, privacy.without_private(observations)?, &privacy)?;
        run.trial = Some(privacy.without_private(describe::trial(&plan, tested_files, installed.as_ref()))?);
        if let Some(Installed { digest, notes, .. }) = installed {
            digests.insert("binary".to_owned(), digest);
            run.notes.splice(..0, notes.iter().map(|note| privacy.text(note)));
        }
        let wall_ms = began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Ok((Run { started: format!("{started:.0}"), wall_ms, digests, ..run }, files))
    }

    /// One launch with no probe, and the fault that a run would have.
    pub fn rehearse(&self, job: &Job) -> Result<(WorldRecord, Option<String>)> {
        let (installed, id) = (self.install(job)?, WorldId::trial());
        // A scout's world has the files without which a launcher may do nothing, but a scout runs no wrapper's command.
        let spec = if installed.is_some() { WorldSpec::scout(id.clone()) } else { WorldSpec::new(id.clone()) };
        let (_, reply) = self.stage.all(&job.plan, installed.as_ref(), &[spec], &|_, _| {}).remove(0);
        let record = reply?.record;
        let observations = Observations { worlds: [(id, record.clone())].into(), ..nothing_observed(job) };
        Ok((record, judge::fault(&observations)))
    }

    pub fn validate(&self, job: &Job, hooks: &[(StepId, String)]) -> Result<Validation> {
        let (installed, mut validation) = (self.install(job)?, Validation::default());
        for (_, reply) in self.stage.all(&job.plan, installed.as_ref(), &job.plan.validations(hooks), &|_, _| {}) {
            let record = reply?.record;
            if let Some(error) = record.error {
                return Err(Error::unable(error));
            }
            validation.said.extend(record.launches.iter().map(LaunchRecord::output));
            validation.hooks.extend(record.unconfined);
        }
        Ok(validation)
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
        if progress.installed.is_some() {
            self.recall_or_stage(progress, vec![WorldSpec::version()])?;
        }
        if judge::fault(&progress.observations).is_none() {
            self.scout(progress)?;
        }
        if judge::fault(&progress.observations).is_none() {
            self.stage_trials(progress)?;
        }
        if judge::fault(&progress.observations).is_none() && progress.learn_agents()? {
            self.stage_trials(progress)?;
        }
        let context = &progress.plan.context;
        let has_further_routes = !context.found.rules.is_empty() || context.scenario.personal.is_some();
        if judge::fault(&progress.observations).is_none() && has_further_routes {
            progress.learn_open_routes()?;
            self.stage_trials(progress)?;
        }
        loop {
            let judgement = judge::judge(&progress.observations);
            let trial = progress.observations.worlds.get(&WorldId::trial());
            let model = trial.and_then(|trial| trial.launches.first()?.script.model.as_deref());
            let further = progress.plan.further_worlds(&judgement.needs, model);
            // After a fault nothing can hold, so no control could change a cell.
            if further.is_empty() || judgement.fault.is_some() {
                self.keep(progress, &judgement);
                return Ok(());
            }
            self.recall_or_stage(progress, further)?;
        }
    }

    /// Aims the plan at the world as it is.
    fn scout(&self, progress: &mut Progress) -> Result<()> {
        let mut found = self.stage(progress, &[WorldSpec::scout(WorldId::scout())])?.unwrap_or_default();
        if found.may_vary() {
            let second = self.stage(progress, &[WorldSpec::scout(WorldId::second_scout())])?;
            found.confirm(&second.unwrap_or_default());
        }
        if progress.plan.reads_rules_of_retries() {
            found.add_ways_in(self.stage(progress, &[WorldSpec::complaining_scout()])?.unwrap_or_default());
        }
        found.missing_programs = machine::missing_optional_programs(progress.plan.probes());
        progress.aim(found)
    }

    /// Those that have not taken place yet.
    fn stage_trials(&self, progress: &mut Progress) -> Result<()> {
        let mut trials = progress.plan.trials().to_vec();
        trials.retain(|spec| !progress.observations.worlds.contains_key(&spec.id));
        trials.sort_by_key(|spec| spec.id != WorldId::glance());
        self.stage(progress, &trials).map(drop)
    }

    /// A world that has nothing of the subject takes place only if no earlier run has left it.
    fn recall_or_stage(&self, progress: &mut Progress, specs: Vec<WorldSpec>) -> Result<()> {
        let Some(installed) = progress.installed.clone() else { return self.stage(progress, &specs).map(drop) };
        let (timeless, mut needed) = (progress.plan.with_fixed_nonces()?, Vec::new());
        for spec in specs {
            let orders = timeless.same_world(&spec).map(|same| timeless.orders(&same, Some(&installed))).transpose()?;
            let shared =
                orders.filter(|orders| !orders.on_trial && orders.setup.is_empty() && orders.unconfined.is_empty());
            let key = shared.map(|orders| self.stage.memo.key(&(&installed.digest, orders)));
            let kept = key.as_ref().and_then(|key| self.stage.memo.get(key));
            progress.shareable.extend(key.map(|key| (key, spec.id.clone())));
            match kept {
                Some(record) => drop(progress.observations.worlds.insert(spec.id, record)),
                None => needed.push(spec),
            }
        }
        self.stage(progress, &needed).map(drop)
    }

    /// Only from a run that has no doubt, so that no mishap is repeated. One that has also forgets those that it used.
    fn keep(&self, progress: &Progress, judgement: &Judgement) {
        if judgement.fault.is_some() {
            return;
        }
        if judgement.cells.iter().any(|cell| cell.verdict == Verdict::Inconclusive) {
            return progress.shareable.keys().for_each(|key| self.stage.memo.forget(key));
        }
        for (key, id) in &progress.shareable {
            let record = &progress.observations.worlds[id];
            let is_new = record.kept_since.is_none();
            if is_new && record.error.is_none() && record.launches.iter().all(|launch| launch.stopped.is_none()) {
                let kept_since = Some(jiff::Timestamp::now());
                self.stage.memo.put(key, &WorldRecord { kept_since, subject_ms: 0, harness_ms: 0, ..record.clone() });
            }
        }
    }

    /// Keeps every world that took place, since an effect counts whatever went wrong beside it. Gives what a scout found.
    fn stage(&self, progress: &mut Progress, specs: &[WorldSpec]) -> Result<Option<Found>> {
        let mut outcome = Ok(None);
        let (plan, so_far) = (&progress.plan, &progress.observations);
        let glance = |id: &WorldId, record: &WorldRecord| {
            if *id == WorldId::glance() {
                (self.listener)(Event::Glance(plan.context.host.name(), &judge::glance(so_far, id, record)));
            }
        };
        for (id, reply) in self.stage.all(plan, progress.installed.as_ref(), specs, &glance) {
            outcome = outcome.and(reply.map(|WorldReply { record, private_variables, found }| {
                progress.private_variables.extend(private_variables);
                progress.observations.worlds.insert(id, record);
                found
            }));
        }
        outcome
    }
}
