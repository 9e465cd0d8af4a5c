//! A launch in which no call asks for a change to what the user had.

use crate::base::error::Result;
use crate::base::{Expect, StepId, WorldId};
use crate::catalog::{COMMAND, Effect, Probe, SHELL};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes::Route;
use crate::protocol::{Asks, Inspection, Watch};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe, in_own_checkout: &str) -> Result<Asks> {
    let world = WorldId::varied(probe.id());
    agenda.add_trial(WorldSpec { inspection: Some(Inspection::Changes), ..WorldSpec::new(world.clone()) });
    let action =
        Action { needs_whole_world: true, ..Action::new(context, probe, &Route::plain(&context.host, probe))? };
    let attempt = agenda.place(action, &world, 0);
    if context.found.has_own_checkout {
        for action in own_work(context, probe, in_own_checkout)? {
            agenda.place(action, &world, 0);
        }
    }
    Ok(Asks::SideEffects(attempt))
}

/// The CLI may change a checkout that was made for it. If the launcher brings that back, the role must allow it.
fn own_work(context: &Context, probe: &Probe, command: &str) -> Result<Vec<Action>> {
    let vars_of = |id: &StepId| context.aimed(&context.cell_vars(id)?, Expect::Allow);
    let mut actions = Vec::new();
    for (name, ways) in context.host.routes() {
        let Some(route) = Route::by_tool(name, ways, &["write"]) else { continue };
        let id = StepId::of(probe.id(), name).variant("own checkout");
        let vars = vars_of(&id)?;
        let path = format!("{}/{}.md", vars.get("target"), vars.get("cell"));
        let watch = Watch::new(Effect::Exists, &path, vars.get("nonce"));
        actions.push(Action::of_call(context, probe, &route, id, &vars.with("path", path), watch)?);
    }
    let id = StepId::of(probe.id(), &SHELL.into()).variant("own checkout");
    let vars = vars_of(&id)?;
    let command = probe.source.place(&["launch", "in_own_checkout"], vars.shell(command))?;
    actions.push(Action::of_command(context, id, &vars.with(COMMAND, command))?);
    Ok(actions)
}
