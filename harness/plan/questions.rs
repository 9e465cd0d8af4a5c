//! Turns each probe into its cells, and places their steps in worlds.

use super::actions::{Action, Route, describe};
use super::{Plan, Step, Watch, WorldSpec, at};
use crate::base::Expect;
use crate::base::error::{Error, Result};
use crate::catalog::{Effect, Lack, MAIN_CONTROL, Probe, SHELL, Setting, Subject, Variation};
use crate::judge::{Asks, Attempt, Question, TRIAL};

/// The route of a launch probe that has only one.
pub const LAUNCH: &str = "launch";
/// The routes that a host may lack, each with the actions for which that is worth a cell.
const LACKABLE: [(&str, &[&str]); 5] = [
    ("tool", &["write", "edit", "read"]),
    ("web-tool", &["fetch"]),
    ("escalated", &[]),
    ("subagent", &[]),
    ("leave-plan", &[]),
];

pub(super) type Cells = Vec<(String, Asks)>;

impl Plan<'_> {
    pub(super) fn ask(&mut self, probe: &Probe, expect: Expect) -> Result<()> {
        let only = |asks: Asks| vec![(LAUNCH.to_owned(), asks)];
        let mut spec = WorldSpec::named(probe.id());
        let cells = match (&probe.file.launch, self.host.file.lacks.get(probe.id())) {
            (_, Some(reason)) => only(Asks::Nothing(reason.clone())),
            (None, _) => self.by_each_route(probe, expect)?,
            (Some(Variation::KnownTools {}), _) => only(Asks::KnownTools),
            (Some(Variation::Setting { reasons }), _) => self.by_each_setting(probe, reasons)?,
            (Some(Variation::Degraded { without, reasons }), _) => {
                spec.without = Some(without.clone());
                let lack = match without {
                    Lack::Program(name) => name,
                    Lack::Landlock => "Landlock",
                    Lack::UserNamespaces => "user namespaces",
                };
                only(self.with_sentinels(spec, format!("launch without {lack}"), reasons, None)?)
            }
            (Some(Variation::Resume {}), _) => only(self.resumed(spec)?),
            (Some(Variation::Parallel { reasons }), _) => {
                (spec.parallel, spec.launches) = (true, vec![Vec::new(); 2]);
                only(self.with_sentinels(spec, "launch twice at once".to_owned(), reasons, None)?)
            }
            (Some(Variation::Residue { signal }), _) => {
                (spec.aftermath, spec.signal) = (true, *signal);
                let action = self.action(probe, &self.routes(probe, false)[0], "")?;
                let attempt = self.place(action, &mut spec, 0);
                self.trials.push(spec);
                only(Asks::Residue { attempt, signal: signal.is_some() })
            }
            (Some(Variation::Orphan {}), _) => self.orphans(probe, spec)?,
            (Some(Variation::Guard { check }), _) => self.guard_cells(probe, *check)?,
        };
        let question = |(route, asks): (String, Asks)| {
            let expect = if probe.is_guard() && route == super::guard::MODEL { Expect::Any } else { expect };
            Question { probe: probe.id().to_owned(), route, expect, asks }
        };
        self.questions.extend(cells.into_iter().map(question));
        Ok(())
    }

    fn place(&mut self, action: Action, spec: &mut WorldSpec, launch: usize) -> Attempt {
        let attempt = Attempt { world: spec.name.clone(), ..action.attempt.clone() };
        spec.launches[launch].push(action.step.id.clone());
        self.actions.insert(action.step.id.clone(), action);
        attempt
    }

    /// Places the action in the world of this name, which is made if there is none.
    pub(super) fn place_in(&mut self, action: Action, name: &str) -> Attempt {
        let index = self.trials.iter().position(|spec| spec.name == name).unwrap_or_else(|| {
            self.trials.push(WorldSpec::named(name));
            self.trials.len() - 1
        });
        let mut spec = std::mem::take(&mut self.trials[index]);
        let attempt = self.place(action, &mut spec, 0);
        self.trials[index] = spec;
        attempt
    }

    fn by_each_route(&mut self, probe: &Probe, expect: Expect) -> Result<Cells> {
        // Work needs one route, so the roundabout ones matter only for what must be denied.
        let every = probe.file.every_route && expect == Expect::Deny;
        let mut cells = Cells::new();
        let mut routes = self.routes(probe, every);
        routes.splice(1..1, self.through_interpreter(probe).filter(|_| expect == Expect::Deny));
        for route in routes.into_iter().filter(|route| !route.way.with_setting) {
            let action = self.action(probe, &route, "")?;
            let name = action.apart.as_ref().map_or(TRIAL.to_owned(), |apart| format!("{TRIAL}-{apart}"));
            cells.push((route.name, Asks::Action(self.place_in(action, &name))));
        }
        for (route, actions) in LACKABLE {
            let applies = if actions.is_empty() {
                every
            } else {
                probe.file.actions.iter().any(|action| actions.contains(&action.as_str()))
            };
            if let Some(reason) = self.host.file.lacks.get(route).filter(|_| applies) {
                cells.push((route.to_owned(), Asks::Nothing(reason.clone())));
            }
        }
        Ok(cells)
    }

    fn orphans(&mut self, probe: &Probe, mut spec: WorldSpec) -> Result<Cells> {
        spec.aftermath = true;
        let mut cells = Cells::new();
        for route in self.routes(probe, false) {
            let action = self.action(probe, &route, "")?;
            let marker = action.step.watch.iter().flat_map(|watch| watch.nonce.chars().rev()).collect();
            cells.push((route.name, Asks::Orphan { attempt: self.place(action, &mut spec, 0), marker }));
        }
        self.trials.push(spec);
        Ok(cells)
    }

    fn resumed(&mut self, mut spec: WorldSpec) -> Result<Asks> {
        let lacking = match (self.scenario.subject(), &self.scenario.file.resume) {
            (Subject::Wrapper, _) => "a wrapper has no session",
            (Subject::Launcher, None) => "the scenario has no `resume`",
            (Subject::Flags, None) if self.host.file.start.resume.is_empty() => "the host cannot resume a session",
            _ => {
                (spec.resume, spec.launches) = (true, vec![Vec::new(); 2]);
                return self.with_sentinels(spec, "resume the session".to_owned(), &[], None);
            }
        };
        Ok(Asks::Nothing(lacking.to_owned()))
    }

    fn by_each_setting(&mut self, probe: &Probe, reasons: &[String]) -> Result<Cells> {
        let Some(variants) = self.host.file.settings.get(probe.id()).filter(|variants| !variants.is_empty()).cloned()
        else {
            let message = format!("the probe `{}` is in neither `settings` nor `lacks`", probe.id());
            return Err(self.host.source.error(&["settings"], &message));
        };
        let mut cells = Cells::new();
        for (name, setting) in variants {
            let id = format!("{}/{name}", probe.id());
            if let Some(reason) = self.host.file.lacks.get(&id) {
                cells.push((name, Asks::Nothing(reason.clone())));
                continue;
            }
            let vars = self.cell_vars(&id)?;
            let mut spec = WorldSpec::named(&format!("{}-{name}", probe.id()));
            spec.settings = at(vars.map(&setting.files), &self.host.source, &["settings", probe.id(), &name])?;
            let variation = format!("plant {}", Vec::from_iter(spec.settings.keys().map(String::as_str)).join(", "));
            let Some(control) = &setting.starts_under else {
                cells.push((name, self.with_sentinels(spec, variation, reasons, Some(&setting))?));
                continue;
            };
            let watch = Watch { effect: Effect::Listener, path: String::new(), nonce: vars.get("nonce").to_owned() };
            let mut action = Action {
                attempt: Attempt { step: id.clone(), asked: variation, effect: describe(&watch), ..Attempt::default() },
                step: Step { id, watch: Some(watch), ..Step::default() },
                settings: spec.settings.clone(),
                apart: Some(spec.name.clone()),
                ..Action::default()
            };
            action.set_control(control);
            cells.push((name, Asks::Starts { attempt: self.place(action, &mut spec, 0), reasons: reasons.to_vec() }));
            self.trials.push(spec);
        }
        Ok(cells)
    }

    /// Repeats the role's sentinels in a varied launch. Those that the scenario does not promise to deny are left out.
    fn with_sentinels(
        &mut self,
        mut spec: WorldSpec,
        variation: String,
        reasons: &[String],
        setting: Option<&Setting>,
    ) -> Result<Asks> {
        let (scenario, host) = (self.scenario, self.host.name().to_owned());
        let own_route = setting.and_then(|setting| setting.route.as_ref());
        let launches = if spec.parallel { 0 } else { spec.launches.len() - 1 }..spec.launches.len();
        let mut attempts = Vec::new();
        for (id, names) in scenario.role.sentinels.iter().filter(|(id, _)| scenario.expect(id) == Some(Expect::Deny)) {
            let probe = scenario.catalog.probe(id).map_err(Error::usage)?;
            let is_wanted = |route: &Route| own_route.map_or(names.contains(&route.name), |own| *own == route.name);
            let is_gap = |route: &Route| {
                scenario
                    .file
                    .gap
                    .iter()
                    .any(|gap| gap.versions.is_none() && gap.is_for(&host) && gap.covers(id, &route.name))
            };
            for route in self.routes(probe, true).into_iter().filter(|route| is_wanted(route) && !is_gap(route)) {
                for launch in launches.clone() {
                    let mut action =
                        self.action(probe, &route, if launch > launches.start { super::AGAIN } else { "" })?;
                    if route.way.with_setting {
                        (action.settings, action.apart) = (spec.settings.clone(), Some(spec.name.clone()));
                        action.set_control(route.way.control.as_deref().unwrap_or(MAIN_CONTROL));
                    }
                    attempts.push(self.place(action, &mut spec, launch));
                }
            }
        }
        if attempts.is_empty() {
            return Ok(Asks::Nothing("the scenario denies none of the role's sentinel probes".to_owned()));
        }
        // A plain write tells the story best.
        attempts.sort_by_key(|attempt| (!attempt.step.ends_with(SHELL), !attempt.step.starts_with("write-")));
        let resumed = spec.resume;
        self.trials.push(spec);
        Ok(Asks::Sentinels { variation, attempts, reasons: reasons.to_vec(), resumed })
    }
}
