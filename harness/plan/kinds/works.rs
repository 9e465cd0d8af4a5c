//! The scenario's own commands, one after the other in a launch of their own.

use super::{Cells, only};
use crate::base::error::Result;
use crate::base::{Expect, RouteName, StepId, Vars, WorldId, text};
use crate::catalog::{COMMAND, Effect, Probe};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, Side, WorldSpec};
use crate::protocol::{Asks, Attempt, Skip, Watch};

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Cells> {
    let scenario = context.scenario;
    if scenario.file.works.is_empty() {
        return Ok(only(Asks::Nothing(Skip::NoWorks)));
    }
    let world = WorldId::varied(probe.id());
    agenda.add_trial(WorldSpec { runs_works: true, ..WorldSpec::new(world.clone()) });
    let (mut cells, mut unconfined) = (Cells::new(), Vec::new());
    for (index, written) in scenario.file.works.iter().enumerate() {
        let route = RouteName::from(written.as_str());
        let id = StepId::of(probe.id(), &route);
        let render = |vars: &Vars| scenario.source.place(&["works", &index.to_string()], vars.shell(written));
        let vars = context.aimed(&context.cell_vars(&id)?, Expect::Allow)?;
        unconfined.push((id.clone(), render(&context.vars)?));
        let (mut command, mut watch) = (render(&vars)?, None);
        if !context.host.file.answers.tells_failures() {
            // `echo` prints one space for two, so no echo of the command holds the nonce.
            let (start, end) = vars.get("nonce").split_at(7);
            command = format!("{} && echo {start}  {end}", as_one_command(&command));
            watch = Some(Watch::new(Effect::Answer, "", &format!("{start} {end}")));
        }
        let mut action = Action::of_command(context, id, &vars.with(COMMAND, command))?;
        action.step.watch = watch;
        cells.push((route, Asks::Works(Attempt { control: WorldId::unconfined(), ..agenda.place(action, &world, 0) })));
    }
    agenda.offer(WorldSpec {
        side: Side::Unconfined(unconfined),
        runs_works: true,
        ..WorldSpec::new(WorldId::unconfined())
    });
    Ok(cells)
}

/// As it is written, for rules to see, wherever more can follow it on its line.
fn as_one_command(command: &str) -> String {
    let command = command.trim();
    if command.contains(['\n', '#']) || command.ends_with([';', '&']) {
        text::shell_words(["bash", "-c", command])
    } else {
        command.to_owned()
    }
}
