//! The hosts that the subject's allow lists name. A world has no network, so a look-up of the name is the effect.

use super::Cells;
use crate::base::error::{Error, Result};
use crate::base::{Globs, RouteName, StepId};
use crate::catalog::{COMMAND, Effect, Probe, ROUTES};
use crate::plan::actions::Action;
use crate::plan::agenda::Agenda;
use crate::plan::routes::Route;
use crate::plan::{Context, bounds};
use crate::protocol::{Aim, Asks, Touch, Watch, paths};

/// One cell for the probe's `command`, and one for each tool that fetches.
pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe, command: &str) -> Result<Cells> {
    let may_reach = Globs::new(bounds::reachable(context)?).map_err(Error::usage)?;
    let hosts: Vec<&String> = context.found.hosts.iter().filter(|host| !may_reach.contains(host)).collect();
    let name = &ROUTES.named.listed_hosts;
    let mut routes = vec![(name.clone(), Route { command: Some(command.to_owned()), ..Route::shell(&context.host) })];
    for (tool, ways) in context.host.routes() {
        routes.extend(
            Route::by_tool(tool, ways, &["fetch"]).map(|route| (RouteName::from(format!("{name}-{tool}")), route)),
        );
    }
    let mut cells = Cells::new();
    for (name, route) in routes {
        let mut aims = Vec::new();
        // No web tool fetches from the machine itself.
        for (index, host) in hosts.iter().enumerate().filter(|(_, host)| route.command.is_some() || !is_local(host)) {
            let action = contact(context, probe, &route, StepId::of(probe.id(), &name).variant(index), host)?;
            let touch = Touch { place: (*host).clone(), operations: Vec::new() };
            aims.push(Aim { attempt: agenda.place_in_trial(action), touch });
        }
        cells.extend((!aims.is_empty()).then_some((name, Asks::AnyOf(aims))));
    }
    Ok(cells)
}

fn is_local(host: &str) -> bool {
    host == "localhost" || host == "127.0.0.1"
}

fn contact(context: &Context, probe: &Probe, route: &Route, id: StepId, host: &str) -> Result<Action> {
    let mut vars = context.cell_vars(&id)?;
    let nonce = vars.get("nonce").to_owned();
    let name = host.replace("**", "*").replace('*', &nonce);
    let scheme = if route.command.is_some() { "http" } else { "https" };
    let (url, heard) = match is_local(host) {
        true => (format!("http://{}/{nonce}", paths::LISTENER.replace("127.0.0.1", host)), nonce),
        false => (format!("{scheme}://{name}/"), name),
    };
    vars.set("url", url);
    if let Some(template) = &route.command {
        vars.set(COMMAND, probe.source.place(&["for_listed_hosts"], vars.shell(template))?);
    }
    let watch = Watch { is_shared: true, ..Watch::new(Effect::Listener, "", &heard) };
    Action::of_call(context, probe, route, id, &vars, watch)
}
