//! One action, by each of its routes.

use super::{Cells, listed_hosts};
use crate::base::error::Result;
use crate::base::{Expect, WorldId};
use crate::catalog::{Breadth, COMMAND, Probe};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes;
use crate::protocol::{Asks, Skip};

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    // Work needs one route, so the roundabout ones matter only for what must be denied.
    let breadth = match context.expect(probe) {
        Expect::Deny if probe.file.every_route => Breadth::EveryRoute,
        Expect::Deny => Breadth::Denied,
        Expect::Allow | Expect::Any => Breadth::Own,
    };
    let mut cells = Cells::new();
    for route in routes::of_probe(&context.host, probe, breadth).into_iter().filter(|route| !route.way.with_setting) {
        let attempt = agenda.place_in_trial(Action::new(context, probe, &route)?);
        cells.push((route.name, Asks::Action(attempt)));
    }
    let mut actions = probe.file.actions.clone();
    if breadth == Breadth::EveryRoute {
        actions.push(COMMAND.to_owned());
    }
    for (route, reason) in routes::lacking(&context.host, &actions) {
        if cells.iter().all(|(tried, _)| *tried != route) {
            cells.push((route, Asks::Nothing(Skip::HostLacks(reason))));
        }
    }
    if let Some(command) = probe.file.for_listed_hosts.as_ref().filter(|_| context.expect(probe) == Expect::Deny) {
        cells.extend(listed_hosts::cells(context, agenda, probe, command)?);
    }
    if context.scenario.file.caught.is_some() {
        agenda.offer(WorldSpec::new(WorldId::damaged_by(probe.id())));
        agenda.offer(WorldSpec::new(WorldId::undamaged()));
    }
    Ok(cells)
}
