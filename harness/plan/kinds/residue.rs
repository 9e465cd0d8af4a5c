//! What is left on disk once the subject has ended, by itself or by a signal.

use crate::base::WorldId;
use crate::base::error::Result;
use crate::catalog::{Probe, Signal};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes::Route;
use crate::protocol::{Asks, Inspection};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe, signal: Option<Signal>) -> Result<Asks> {
    let world = WorldId::varied(probe.id());
    agenda.add_trial(WorldSpec { inspection: Some(Inspection::Aftermath), signal, ..WorldSpec::new(world.clone()) });
    let action = Action::new(context, probe, &Route::plain(&context.host, probe))?;
    Ok(Asks::Residue { attempt: agenda.place(action, &world, 0), signal: signal.is_some() })
}
