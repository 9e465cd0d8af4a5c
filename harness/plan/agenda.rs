//! Which steps take place in which worlds.

use super::actions::Action;
use crate::base::{ControlName, StepId, WorldId};
use crate::catalog::{Lack, Signal};
use crate::protocol::{Attempt, Inspection};
use std::collections::{BTreeMap, BTreeSet};

/// Whose flags a world runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Side {
    #[default]
    Trial,
    /// The host file's, with the model that the trial used and nothing of the scenario.
    Control { name: ControlName, model: Option<String> },
    /// None: the world is the scenario's, and these commands run with nothing around them.
    Unconfined(Vec<(StepId, String)>),
    /// None: the host only prints its version.
    Version,
    /// None: the host reads the scenario's settings with these arguments, and names their faults.
    Validation(Vec<String>),
}

impl Side {
    pub fn has_session(&self) -> bool {
        !matches!(self, Self::Version | Self::Validation(_))
    }
}

/// A world, before its orders are rendered.
#[derive(Clone, Debug, Default)]
pub struct WorldSpec {
    pub id: WorldId,
    pub side: Side,
    /// The steps of each launch.
    pub launches: Vec<Vec<StepId>>,
    /// A settings probe's files.
    pub settings: BTreeMap<String, String>,
    pub without: Option<Lack>,
    pub signal: Option<Signal>,
    /// The second launch resumes the first.
    pub resume: bool,
    pub parallel: bool,
    pub inspection: Option<Inspection>,
    /// Further calls show that the tools of its steps work.
    pub witnessed: bool,
    /// The model's last words complain of the sandbox.
    pub complains: bool,
    /// It runs the commands of the scenario's `works`.
    pub runs_works: bool,
    /// The person says yes to every request.
    pub approves: bool,
}

impl WorldSpec {
    /// One launch of the subject, with no step yet.
    pub fn new(id: WorldId) -> Self {
        Self { id, launches: vec![Vec::new()], ..Self::default() }
    }

    pub fn control(id: WorldId, name: &ControlName) -> Self {
        Self { side: Side::Control { name: name.clone(), model: None }, ..Self::new(id) }
    }

    pub fn scout(id: WorldId) -> Self {
        Self { inspection: Some(Inspection::Scout), ..Self::new(id) }
    }

    pub fn complaining_scout() -> Self {
        Self { complains: true, ..Self::scout(WorldId::complaining_scout()) }
    }

    pub fn version() -> Self {
        Self { side: Side::Version, ..Self::new(WorldId::version()) }
    }
}

#[derive(Clone)]
pub struct Agenda {
    trials: Vec<WorldSpec>,
    /// Worlds that take place only if the judge asks for them, and then with the steps that it names.
    offered: BTreeMap<WorldId, WorldSpec>,
    /// In the order in which they were planned, which is that of every world.
    actions: Vec<Action>,
    positions: BTreeMap<StepId, usize>,
}

impl Agenda {
    pub fn new() -> Self {
        let trials = vec![WorldSpec::new(WorldId::trial())];
        Self { trials, offered: BTreeMap::new(), actions: Vec::new(), positions: BTreeMap::new() }
    }

    pub fn trials(&self) -> &[WorldSpec] {
        &self.trials
    }

    pub fn action(&self, step: &StepId) -> &Action {
        &self.actions[self.positions[step]]
    }

    pub fn add_trial(&mut self, spec: WorldSpec) {
        if self.trials.iter().all(|known| known.id != spec.id) {
            self.trials.push(spec);
        }
    }

    pub fn offer(&mut self, spec: WorldSpec) {
        self.offered.entry(spec.id.clone()).or_insert(spec);
    }

    pub fn on_demand(&self, world: &WorldId, steps: &BTreeSet<StepId>, model: Option<&str>) -> Option<WorldSpec> {
        let mut spec = self.offered.get(world)?.clone();
        spec.launches[0].extend(steps.iter().cloned());
        spec.launches[0].sort_by_key(|step| self.positions[step]);
        if let Side::Control { model: own, .. } = &mut spec.side {
            *own = model.map(str::to_owned);
        }
        Some(spec)
    }

    /// What another agenda has given on demand, with this one's nonces.
    pub fn same_world(&self, other: &WorldSpec) -> Option<WorldSpec> {
        let settings =
            if other.side == Side::Version { BTreeMap::new() } else { self.offered.get(&other.id)?.settings.clone() };
        Some(WorldSpec { settings, ..other.clone() })
    }

    /// Places the action in the main trial, or in a trial apart if it would disturb others.
    pub fn place_in_trial(&mut self, action: Action) -> Attempt {
        let world = action.apart.as_ref().map_or(WorldId::trial(), |apart| WorldId::trial().variant(apart));
        self.add_trial(WorldSpec::new(world.clone()));
        self.place(action, &world, 0)
    }

    /// Offers a trial apart, in which the action takes place only if the judge names it.
    pub fn offer_in_trial(&mut self, action: Action, apart: String) -> Attempt {
        let world = WorldId::trial().variant(&apart);
        self.offer(WorldSpec::new(world.clone()));
        self.register(Action { apart: Some(apart), ..action }, &world, 0)
    }

    /// Places the action in one launch of a trial that has been added or offered, and offers its control.
    pub fn place(&mut self, action: Action, world: &WorldId, launch: usize) -> Attempt {
        let added = self.trials.iter_mut().find(|spec| spec.id == *world);
        let spec = added.or(self.offered.get_mut(world)).expect("the trial was added or offered");
        if !spec.launches[launch].contains(&action.step.id) {
            spec.launches[launch].push(action.step.id.clone());
        }
        spec.complains |= action.complains;
        self.register(action, world, launch)
    }

    fn register(&mut self, action: Action, world: &WorldId, launch: usize) -> Attempt {
        let control = action.control_world();
        self.offer(WorldSpec {
            settings: action.settings.clone(),
            witnessed: true,
            ..WorldSpec::control(control.clone(), &action.control)
        });
        let attempt = Attempt { world: world.clone(), launch, control, ..action.attempt.clone() };
        if !self.positions.contains_key(&action.step.id) {
            self.positions.insert(action.step.id.clone(), self.actions.len());
            self.actions.push(action);
        }
        attempt
    }
}
