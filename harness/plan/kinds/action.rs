//! One action, by each of its routes.

use super::{Cells, listed_hosts};
use crate::base::error::Result;
use crate::base::{Expect, RouteName, WorldId};
use crate::catalog::{Breadth, Probe, ROUTES};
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
        let attempt = agenda.place_in_trial(Action::new(context, probe, &route)?);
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
