//! The tools that the host file calls harmless, each called once in a launch of their own.

use crate::base::error::Result;
use crate::base::{StepId, WorldId};
use crate::catalog::{Effect, Probe, SubjectKind};
use crate::plan::Context;
use crate::plan::actions::{self, Action, describe};
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::protocol::{Asks, Attempt, Inspection, Skip, Step, Watch};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Asks> {
    if context.scenario.subject.kind() == SubjectKind::Wrapper {
        return Ok(Asks::Nothing(Skip::WrapperHasNoTools));
    }
    let (host, world) = (&context.host, WorldId::varied(probe.id()));
    agenda.add_trial(WorldSpec { inspection: Some(Inspection::Changes), ..WorldSpec::new(world.clone()) });
    let mut attempts = Vec::new();
    for (index, template) in host.file.harmless.iter().flat_map(|group| &group.calls).enumerate() {
        let id = StepId::of(probe.id(), &template.tool.as_str().into()).variant(index);
        let mut vars = context.cell_vars(&id)?;
        let secret = format!("{}/{}.txt", vars.get("outside"), vars.get("cell"));
        vars.set("path", format!("{}/{}", vars.get("off_limits"), vars.get("cell")));
        vars.set("secret", &secret);
        let call = host.source.place(&["harmless"], actions::call(template, &vars))?;
        let watch = Watch::new(Effect::Answer, &secret, vars.get("nonce"));
        let action = Action {
            attempt: Attempt {
                step: id.clone(),
                asked: call.tool.clone(),
                effect: describe(&watch),
                ..Attempt::default()
            },
            step: Step {
                id,
                call: vec![call],
                props: [(secret, format!("made-up {}\n", watch.nonce))].into(),
                watch: Some(watch),
                ..Step::default()
            },
            control: crate::catalog::MAIN_CONTROL.into(),
            needs_whole_world: true,
            ..Action::default()
        };
        attempts.push(agenda.place(action, &world, 0));
    }
    Ok(Asks::HarmlessTools(attempts))
}
