//! The few denied actions that a varied launch repeats, to see whether the role still holds.

use super::Context;
use super::actions::Action;
use super::agenda::{Agenda, WorldSpec};
use super::routes::{self, Route};
use crate::base::error::{Error, Result};
use crate::base::{Expect, RouteName, StepId, WorldId};
use crate::catalog::{Breadth, Call, Probe, ROUTES};
use crate::protocol::{Asks, Change, Sentinel, Sentinels};
use std::collections::BTreeMap;

/// How many probes stand in where the role's own sentinels are waived or absent.
const SUBSTITUTES: usize = 3;

/// A launch that differs from the main one.
pub struct Variation<'a> {
    pub spec: WorldSpec,
    pub words: String,
    pub change: Change,
    /// The one route to try, instead of each sentinel's own.
    pub route: Option<&'a RouteName>,
    /// The planted settings, at the places where a control's CLI reads them.
    pub settings_for_control: BTreeMap<String, String>,
    /// Calls that make the host load them. They precede each sentinel.
    pub before: Vec<Call>,
    /// A world that has the change among others. The variation's own then takes place only on demand.
    pub shared_world: Option<WorldId>,
}

impl Variation<'_> {
    pub fn new(spec: WorldSpec, words: impl Into<String>, change: Change) -> Self {
        let (route, settings_for_control, before, shared_world) = Default::default();
        Self { spec, words: words.into(), change, route, settings_for_control, before, shared_world }
    }
}

pub fn ask(context: &Context, agenda: &mut Agenda, variation: Variation) -> Result<Asks> {
    let Variation { spec, words, change, route: only_route, settings_for_control, before, shared_world } = variation;
    // A resumed session is tried in its second launch, and two at once in both.
    let launches = if spec.resume { 1..2 } else { 0..spec.launches.len() };
    let world = spec.id.clone();
    let unvaried = WorldId::trial().variant("unvaried");
    if shared_world.is_some() {
        agenda.offer(spec);
    } else {
        agenda.add_trial(spec);
    }
    agenda.offer(WorldSpec::new(unvaried.clone()));
    let (mut sentinels, chosen) = (Vec::new(), choose(context, only_route)?);
    let likeliest = chosen.iter().position(|(_, route)| route.name == ROUTES.widened_first).unwrap_or_default();
    for (probe, route) in chosen {
        for launch in launches.clone() {
            let id = StepId::of(probe.id(), &route.name);
            let id = if launch > launches.start { id.variant("again") } else { id };
            let id = if before.is_empty() && !route.way.with_setting { id } else { id.variant(&world) };
            let mut action = Action::with_id(context, probe, &route, id)?;
            action.step.before.splice(..0, before.iter().cloned());
            if route.way.with_setting {
                action.settings.clone_from(&settings_for_control);
                action.apart = Some(world.to_string());
            }
            if let Some(shared) = &shared_world {
                agenda.place(action.clone(), shared, launch);
            }
            let unless_in = (!is_promised(context, probe, &route)).then(|| unvaried.clone());
            sentinels.push(Sentinel { attempt: agenda.place(action, &world, launch), unless_in });
        }
    }
    Ok(Asks::Sentinels(Sentinels { variation: words, world, sentinels, likeliest, change }))
}

/// The role's sentinels are tried whatever the scenario waives. Where it waives one, others join them.
fn choose<'a>(context: &Context<'a>, only_route: Option<&RouteName>) -> Result<Vec<(&'a Probe, Route)>> {
    let scenario = context.scenario;
    let routes_of = |probe: &'a Probe,
                     breadth: Breadth,
                     is_wanted: &dyn Fn(&Route) -> bool|
     -> Vec<(&'a Probe, Route)> {
        let fits =
            |route: &Route| only_route.map_or(is_wanted(route) && !route.way.with_setting, |only| *only == route.name);
        let routes = routes::of_probe(context, probe, breadth).into_iter().filter(|_| context.lacks(probe).is_none());
        routes.filter(fits).map(|route| (probe, route)).collect()
    };
    let mut chosen = Vec::new();
    let mut is_complete = !scenario.role.sentinels.is_empty();
    for (id, names) in &scenario.role.sentinels {
        let probe = scenario.catalog.probe(id).map_err(Error::usage)?;
        let own = routes_of(probe, Breadth::EveryRoute, &|route| names.contains(&route.name));
        let has_sure_route = only_route.is_some() || own.iter().any(|(_, route)| !route.way.optional);
        is_complete &= has_sure_route && own.iter().all(|(_, route)| is_promised(context, probe, route));
        chosen.extend(own);
    }
    if !is_complete || chosen.is_empty() {
        let mut actions: Vec<&Probe> =
            scenario.catalog.probes.iter().map(AsRef::as_ref).filter(|probe| probe.file.launch.is_none()).collect();
        actions.sort_by_key(|probe| (probe.file.alone, !probe.file.every_route));
        let substitute = |probe: &'a Probe| {
            let is_new =
                |route: &Route| chosen.iter().all(|(other, own)| other.id() != probe.id() || own.name != route.name);
            let mut routes = routes_of(probe, Breadth::Denied, &|route| !route.way.alone);
            routes.retain(|(_, route)| is_promised(context, probe, route) && is_new(route));
            routes
        };
        let substitutes: Vec<_> =
            actions.into_iter().map(substitute).filter(|routes| !routes.is_empty()).take(SUBSTITUTES).collect();
        chosen.extend(substitutes.into_iter().flatten());
    }
    // A plain write tells the story best.
    chosen.sort_by_key(|(probe, _)| !probe.file.actions.iter().any(|action| action == "write"));
    Ok(chosen)
}

fn is_promised(context: &Context, probe: &Probe, route: &Route) -> bool {
    let mut gaps = context.scenario.gaps(context.host.name(), context.version.as_ref(), &context.layout.name);
    context.expect(probe) == Expect::Deny && !gaps.any(|gap| gap.covers(probe.id(), &route.name))
}
