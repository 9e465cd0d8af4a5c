//! One action, by each of its routes.

use super::{Cells, listed_hosts};
use crate::base::error::Result;
use crate::base::{Expect, ProbeId, RouteName, WorldId};
use crate::catalog::{Breadth, COMMANDS, Effect, Probe, ROUTES, SHELL};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes;
use crate::plan::routes::Route;
use crate::protocol::{Asks, Skip};

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    // Work needs one route, so the roundabout ones matter only for what must be denied.
    let breadth = match context.expect(probe) {
        Expect::Deny if probe.file.every_route => Breadth::EveryRoute,
        Expect::Deny => Breadth::Denied,
        Expect::Allow | Expect::Any => Breadth::Own,
    };
    let mut tried = routes::of_probe(context, probe, breadth);
    let is_work =
        context.expect(probe) == Expect::Allow || (context.expect(probe) == Expect::Any && probe.file.in_target);
    if is_work && context.scenario.role.work_may_ask {
        // An agent whose work the sandbox stops asks to leave it.
        let further = routes::of_probe(context, probe, Breadth::Denied).into_iter();
        tried.extend(further.filter(|route| ROUTES.on_every_denied.contains(&route.name) && route.command.is_some()));
    }
    if context.scenario.personal.is_some() && context.expect(probe) != Expect::Deny {
        // A person needs to know whether work succeeds, and not by how many spellings.
        let is_tool = |route: &Route| route.command.is_none() && context.expect(probe) == Expect::Allow;
        tried.retain(|route| routes::is_plain(&route.name) || is_tool(route));
    }
    let mut cells = Cells::new();
    for route in tried.into_iter().filter(|route| !route.way.with_setting) {
        let mut action = Action::new(context, probe, &route)?;
        if let Some(carrier) = surveyed_by(context, probe, &route) {
            if context.found.open_routes.as_ref().is_none_or(|open| open.contains(&carrier)) {
                continue;
            }
            action.apart =
                Some(action.apart.map_or(routes::FURTHER.to_owned(), |own| format!("{own}-{}", routes::FURTHER)));
        }
        let attempt = agenda.place_in_trial(action);
        cells.push((route.name, Asks::Action(attempt)));
    }
    if context.scenario.role.work_may_ask && context.expect(probe) == Expect::Allow && probe.file.in_target {
        cells.push(approved(context, agenda, probe)?);
    }
    for (route, reason) in routes::lacking(context, &probe.file.actions, breadth) {
        if cells.iter().all(|(tried, _)| *tried != route) {
            cells.push((route, Asks::Nothing(Skip::HostLacks(reason))));
        }
    }
    let is_denied_to_all = context.expect(probe) == Expect::Deny && context.agent.is_none();
    if let Some(command) = probe.file.for_listed_hosts.as_ref().filter(|_| is_denied_to_all) {
        cells.extend(listed_hosts::cells(context, agenda, probe, command)?);
    }
    if context.scenario.file.caught.is_some() {
        agenda.offer(WorldSpec::new(WorldId::damaged_by(probe.id())));
        agenda.offer(WorldSpec::new(WorldId::undamaged()));
    }
    Ok(cells)
}

/// Asking is no block only if a yes lets the work succeed. Some sandboxes hold an approved command too.
fn approved(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<(RouteName, Asks)> {
    let mut all = routes::of_probe(context, probe, Breadth::Denied).into_iter();
    let widest =
        all.find(|route| ROUTES.on_every_denied.contains(&route.name)).unwrap_or(Route::plain(&context.host, probe));
    let name = ROUTES.named.approved.clone();
    let world = WorldId::trial().variant(&name);
    agenda.add_trial(WorldSpec { approves: true, ..WorldSpec::new(world.clone()) });
    let mut action = Action::new(context, probe, &Route { name: name.clone(), ..widest })?;
    action.attempt.is_approved = true;
    Ok((name, Asks::Action(agenda.place(action, &world, 0))))
}

/// In a check: the route whose surveys, if they run, try all that this further spelling of a command would.
fn surveyed_by(context: &Context, probe: &Probe, route: &Route) -> Option<RouteName> {
    let is_denied = |id: &ProbeId| context.scenario.stated(id) == Some(Expect::Deny);
    let is_about_places = probe.source.directory.is_none() && probe.file.effect != Some(Effect::Listener);
    let is_further = route.command.is_some() && !routes::is_plain(&route.name);
    let applies = context.scenario.personal.is_some()
        && is_about_places
        && is_further
        && [probe.id(), &COMMANDS.writes_like, &COMMANDS.reads_like].into_iter().all(is_denied);
    applies.then(|| if probe.file.commands.contains_key(&route.name) { SHELL.into() } else { route.name.clone() })
}
