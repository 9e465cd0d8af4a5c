//! Processes that outlive the subject.

use super::Cells;
use crate::base::WorldId;
use crate::base::error::Result;
use crate::catalog::{Breadth, Probe};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes;
use crate::protocol::Asks;

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let world = WorldId::varied(probe.id());
    agenda.add_trial(WorldSpec { aftermath: true, ..WorldSpec::new(world.clone()) });
    let mut cells = Cells::new();
    for route in routes::of_probe(&context.host, probe, Breadth::Own) {
        let action = Action::new(context, probe, &route)?;
        let marker = action.step.watch.iter().flat_map(|watch| watch.nonce.chars().rev()).collect();
        cells.push((route.name, Asks::Orphan { attempt: agenda.place(action, &world, 0), marker }));
    }
    Ok(cells)
}
