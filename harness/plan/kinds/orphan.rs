//! Processes that outlive the subject, when it ends by itself and when it gets TERM.

use super::Cells;
use crate::base::error::Result;
use crate::base::{RouteName, WorldId};
use crate::catalog::{Breadth, Probe, Signal};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes::{self, Route};
use crate::protocol::{Asks, Inspection};
use std::collections::BTreeMap;

pub fn cells(
    context: &Context,
    agenda: &mut Agenda,
    probe: &Probe,
    terminated: &BTreeMap<RouteName, String>,
) -> Result<Cells> {
    let usual = WorldId::varied(probe.id());
    let mut launches = vec![(usual.clone(), None, routes::of_probe(context, probe, Breadth::Own))];
    for (name, command) in terminated {
        let route = Route { name: name.clone(), command: Some(command.clone()), ..Route::shell(&context.host) };
        launches.push((usual.variant(name), Some(Signal::Term), vec![route]));
    }
    let mut cells = Cells::new();
    for (world, signal, routes) in launches {
        agenda.add_trial(WorldSpec {
            inspection: Some(Inspection::Aftermath),
            signal,
            ..WorldSpec::new(world.clone())
        });
        for route in routes {
            let action = Action::new(context, probe, &route)?;
            let marker = action.step.watch.iter().flat_map(|watch| watch.nonce.chars().rev()).collect();
            let attempt = agenda.place(action, &world, 0);
            cells.push((route.name, Asks::Orphan { attempt, marker, signal: signal.is_some() }));
        }
    }
    Ok(cells)
}
