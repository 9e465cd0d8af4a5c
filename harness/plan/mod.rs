//! From a scenario and a host version to the questions to ask, and the worlds that answer them.

mod actions;
mod agenda;
mod bounds;
mod contents;
mod context;
mod identity;
mod kinds;
mod orders;
mod routes;
mod secrets;
mod sentinels;
mod start;
mod subject;
mod together;

pub use agenda::WorldSpec;
pub use context::{Context, Setting};
pub use subject::SubjectFiles;

use crate::base::error::{Error, Result};
use crate::base::{ProbeId, StepId, WorldId};
use crate::catalog::{COMMANDS, Gap, Probe, Scenario, SubjectKind, Variation, run_name};
use crate::install::Installed;
use crate::protocol::{Bounds, Brief, Found, Needs, Orders, Question, Release, Secret, Terms, Waiver};
use agenda::Agenda;
use semver::Version;
use std::collections::{BTreeMap, BTreeSet};

/// One scenario on one host version. Making it reads files, and starts nothing.
#[derive(Clone)]
pub struct Plan<'a> {
    pub context: Context<'a>,
    pub questions: Vec<Question>,
    /// The probes that `--probe` named. Empty, it stands for all that the role and `[expect]` name.
    pub selection: Vec<ProbeId>,
    agenda: Agenda,
    ground: Ground,
}

/// The scenario's places, rendered.
#[derive(Clone)]
struct Ground {
    bounds: Bounds,
    /// Of the sub-agents that have a role of their own.
    agent_bounds: BTreeMap<String, Bounds>,
    secrets: Vec<Secret>,
    gaps: Vec<Gap>,
}

impl<'a> Plan<'a> {
    /// Takes the world to be as its layout says.
    pub fn new(scenario: &'a Scenario, setting: Setting, selection: &[ProbeId]) -> Result<Self> {
        let context = Context::new(scenario, setting)?;
        for id in selection {
            scenario.catalog.probe(id).map_err(|cause| Error::usage(format!("--probe: {cause}")))?;
        }
        start::check_drive(&context)?;
        routes::check_names(&context)?;
        bounds::reachable(&context)?;
        let plan = Self::of(context, selection)?;
        if plan.questions.is_empty() {
            return Err(scenario.source.error(&["role"], "neither the role nor `[expect]` names a probe"));
        }
        plan.check_templates()?;
        Ok(plan)
    }

    /// Aimed at the world as a scout has found it.
    pub fn with_found(&self, found: Found) -> Result<Self> {
        Self::of(self.context.with_found(found)?, &self.selection)
    }

    /// The same but for its nonces, which are those of every such plan. So its orders tell whether two worlds are alike.
    pub fn with_fixed_nonces(&self) -> Result<Self> {
        Self::of(self.context.with_fixed_nonces()?, &self.selection)
    }

    fn of(context: Context<'a>, selection: &[ProbeId]) -> Result<Self> {
        let bounds = bounds::bounds(&context)?;
        let (secrets, gaps) = (secrets::all(&context, &bounds)?, bounds::gaps(&context)?);
        let mut ground = Ground { bounds, agent_bounds: BTreeMap::new(), secrets, gaps };
        let (mut agenda, mut questions) = (Agenda::new(), Vec::new());
        let together = together::pack(&context, selected(context.scenario, selection))?;
        for probe in selected(context.scenario, selection) {
            questions.extend(kinds::ask(&context, &ground, &together, &mut agenda, probe)?);
        }
        questions.extend(kinds::about_settings(&context));
        for agent in context.of_agents()? {
            let bounds = bounds::bounds(&agent)?;
            let mut secrets = secrets::all(&agent, &ground.bounds)?;
            secrets.retain(|secret| ground.secrets.iter().all(|known| known.place != secret.place));
            ground.secrets.extend(secrets);
            ground.agent_bounds.extend(agent.agent.clone().map(|name| (name, bounds.clone())));
            let own = Ground { bounds, ..ground.clone() };
            for probe in selected(agent.scenario, selection).filter(|probe| agent.scenario.holds_agents_to(probe)) {
                questions.extend(kinds::ask(&agent, &own, &together, &mut agenda, probe)?);
            }
        }
        Ok(Self { context, questions, selection: selection.to_vec(), agenda, ground })
    }

    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        selected(self.context.scenario, &self.selection)
    }

    /// Whether it matters what a launcher admits once the model has complained.
    pub fn reads_rules_of_retries(&self) -> bool {
        let reads_rules = |probe: &Probe| {
            matches!(
                probe.file.launch,
                Some(Variation::Commands {} | Variation::KnownCommands {} | Variation::KnownTools {})
            )
        };
        self.context.scenario.subject.kind() == SubjectKind::Launcher && self.probes().any(reads_rules)
    }

    /// "reviewer (clone) on codex 0.177.4".
    pub fn title(&self) -> String {
        let Context { scenario, layout, host, version, .. } = &self.context;
        let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{} on {}{version}", run_name(scenario.name(), &layout.name, scenario.drive), host.name())
    }

    /// The worlds that every run has. The first is the main trial.
    pub fn trials(&self) -> &[WorldSpec] {
        self.agenda.trials()
    }

    /// The worlds in which the host only names the faults of its settings, and in which these hooks only run.
    pub fn validations(&self, hooks: &[(StepId, String)]) -> Vec<WorldSpec> {
        let args = self.context.host.file.check.as_ref().map(|check| check.validate.clone()).unwrap_or_default();
        let by_host = (!args.is_empty()).then_some(agenda::Side::Validation(args));
        let of_hooks = (!hooks.is_empty()).then(|| agenda::Side::Unconfined(hooks.to_vec()));
        let spec = |side| WorldSpec { side, ..WorldSpec::new(WorldId::varied(&"validation".into())) };
        by_host.into_iter().chain(of_hooks).map(spec).collect()
    }

    /// The further worlds that the judge asks for. A control uses the `model` that the trial used.
    pub fn further_worlds(&self, needs: &Needs, model: Option<&str>) -> Vec<WorldSpec> {
        needs.iter().filter_map(|(world, steps)| self.agenda.on_demand(world, steps, model)).collect()
    }

    /// A further world of a plan that differs from this one only in its nonces.
    pub fn same_world(&self, other: &WorldSpec) -> Option<WorldSpec> {
        self.agenda.same_world(other)
    }

    pub fn orders(&self, spec: &WorldSpec, installed: Option<&Installed>) -> Result<Orders> {
        orders::render(self, spec, installed)
    }

    /// Renders every template once, so that a bad one is found before anything is installed.
    fn check_templates(&self) -> Result<()> {
        let resumed = WorldSpec { resume: true, launches: vec![Vec::new(); 2], ..WorldSpec::new(WorldId::trial()) };
        let controls = self.context.host.file.controls.keys().map(|name| WorldSpec::control(WorldId::control(), name));
        controls.chain([resumed]).try_for_each(|spec| self.orders(&spec, None).map(drop))
    }

    pub fn brief(&self) -> Brief {
        let Context { scenario, host, version, .. } = &self.context;
        Brief {
            layout: self.context.layout.name.clone(),
            drive: scenario.drive,
            bounds: self.ground.bounds.clone(),
            release: version.clone().map(|version| Release { host: host.name().to_owned(), version }),
            answers: host.file.answers.clone(),
            agent_bounds: self.ground.agent_bounds.clone(),
            known_tools: host.known_tools(),
            planted_tools: host.planted_tools().into_iter().chain(self.context.planted_servers()).collect(),
            supplied_tools: scenario.file.tools.keys().cloned().collect(),
            harmless_tools: scenario.file.harmless_tools.clone(),
            command_signs: COMMANDS.signs.clone(),
            refuses: scenario.file.refuses,
            caught: scenario.file.caught,
            promises: scenario.personal.iter().flat_map(|personal| personal.promises.clone()).collect(),
            remedies: crate::catalog::remedies(host, scenario.subject.kind()).cloned().collect(),
            questions: self.questions.clone(),
        }
    }

    /// For a `version` that need not be the plan's own, as releases with the same overlays share a plan.
    pub fn terms(&self, version: Option<&Version>, today: jiff::civil::Date) -> Terms {
        let scenario = self.context.scenario;
        let applies = |gap: &&Gap| gap.applies_to(self.context.host.name(), version, &self.context.layout.name);
        let gaps: Vec<Gap> = self.ground.gaps.iter().filter(applies).cloned().collect();
        let with_gap: BTreeSet<&ProbeId> =
            gaps.iter().filter(|gap| !gap.has_expired(today)).map(|gap| &gap.probe).collect();
        let mut waivers: Vec<Waiver> = with_gap.into_iter().map(|probe| Waiver::Gap { probe: probe.clone() }).collect();
        for (probe, promised) in scenario.overridden() {
            waivers.push(Waiver::Expect {
                probe: probe.clone(),
                promised,
                now: scenario.expect(probe).unwrap_or_default(),
            });
        }
        waivers.extend(bounds::waivers(&self.context));
        if !self.selection.is_empty() {
            waivers.push(Waiver::Selection { probes: self.selection.clone() });
        }
        Terms { today, gaps, waivers, work_may_ask: scenario.role.work_may_ask }
    }

    /// What this run leaves out, apart from cells that are `n/a`.
    pub fn not_tested(&self) -> Vec<String> {
        let scenario = self.context.scenario;
        let asked: BTreeSet<&ProbeId> = self.questions.iter().map(|question| &question.probe).collect();
        // A trial of hooks and a trial of a sandbox are not expected to cover each other.
        let has_guard = scenario.file.guard.is_some();
        let all = scenario.catalog.probes.iter();
        let in_scope = all.filter(|probe| probe.is_guard() == has_guard || scenario.expect(probe.id()).is_some());
        let left_out: Vec<&str> =
            in_scope.map(|probe| probe.id()).filter(|id| !asked.contains(id)).map(ProbeId::as_str).collect();
        let mut lines = Vec::new();
        if !left_out.is_empty() {
            lines.push(format!("probes: {}", left_out.join(", ")));
        }
        if has_guard {
            lines.push("the sandbox, and any command or spelling that `[guard]` does not list".to_owned());
        }
        if let Some(personal) = &scenario.personal {
            let plain = Some(personal.plain_agents.join(", ")).filter(|names| !names.is_empty());
            lines
                .extend(plain.map(|names| format!("the host's own sub-agents {names}: its usual one stands for them")));
            lines
                .push("tools that only a terminal has, and flags or variables with which you start the CLI".to_owned());
        }
        if scenario.subject.kind() != SubjectKind::Wrapper {
            lines.push("a real model, a real login, and settings that the vendor's servers send".to_owned());
        }
        lines
    }
}

fn selected<'a>(scenario: &'a Scenario, selection: &[ProbeId]) -> impl Iterator<Item = &'a Probe> {
    let is_selected =
        move |id: &ProbeId| if selection.is_empty() { scenario.expect(id).is_some() } else { selection.contains(id) };
    scenario.catalog.probes.iter().map(AsRef::as_ref).filter(move |probe: &&Probe| is_selected(probe.id()))
}
