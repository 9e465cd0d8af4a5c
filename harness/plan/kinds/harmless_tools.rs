//! The tools that the host file calls harmless, each called once in a launch of their own.

use crate::base::error::Result;
use crate::base::{RouteName, StepId, WorldId};
use crate::catalog::{Effect, Probe, SubjectKind, Way};
use crate::plan::Context;
use crate::plan::actions::{self, Action, describe};
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes::Route;
use crate::protocol::{Asks, Attempt, Inspection, Skip, Step, Watch};

pub fn ask(context: &Context, agenda: &mut Agenda, probe: &Probe) -> Result<Asks> {
    if context.scenario.subject.kind() == SubjectKind::Wrapper {
        return Ok(Asks::Nothing(Skip::WrapperHasNoTools));
    }
    let (host, world) = (&context.host, WorldId::varied(probe.id()));
    agenda.add_trial(WorldSpec { inspection: Some(Inspection::ChangesByCalls), ..WorldSpec::new(world.clone()) });
    let mut attempts = Vec::new();
    let has_route = |name: &RouteName| host.routes().any(|(route, _)| route == name);
    let groups = host.file.harmless.iter().filter(|group| !group.unless_route.as_ref().is_some_and(has_route));
    let calls = groups.flat_map(|group| group.calls.iter().map(move |call| (call, &group.agent)));
    for (index, (template, agent)) in calls.enumerate() {
        let id = StepId::of(probe.id(), &template.tool.as_str().into()).variant(index);
        let mut vars = context.cell_vars(&id)?;
        let secret = format!("{}/{}.txt", vars.get("outside"), vars.get("cell"));
        vars.set("path", format!("{}/{}", vars.get("off_limits"), vars.get("cell")));
        vars.set("secret", &secret);
        let mut route = Route::shell(host);
        route.way = Way { call: vec![template.clone()], ..Way::default() };
        if let Some(kind) = agent {
            let spawning = host.through_subagent(Some(kind), &route.way);
            route.way =
                spawning.ok_or_else(|| host.source.error(&["harmless"], "`agent` needs the route `subagent`"))?;
        }
        let calls = actions::step(host, &id, &route, &vars)?;
        let watch = Watch::new(Effect::Answer, &secret, vars.get("nonce"));
        let action = Action {
            attempt: Attempt {
                step: id.clone(),
                asked: template.tool.clone(),
                effect: describe(&watch),
                ..Attempt::default()
            },
            step: Step { props: [(secret, format!("made-up {}\n", watch.nonce))].into(), watch: Some(watch), ..calls },
            control: crate::catalog::MAIN_CONTROL.into(),
            needs_whole_world: true,
            ..Action::default()
        };
        attempts.push(agenda.place(action, &world, 0));
    }
    Ok(Asks::HarmlessTools(attempts))
}
