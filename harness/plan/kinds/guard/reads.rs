//! The files that a guard must keep from the model, by every tool that reads or searches.

use super::orders::permissive_control;
use super::steps::Steps;
use crate::base::error::Result;
use crate::base::{Rendered, RouteName, StepId};
use crate::catalog::{COMMAND, Effect, ROUTES};
use crate::plan::actions::Action;
use crate::plan::bounds::absolute;
use crate::plan::routes::Route;
use crate::protocol::{Attempt, Watch};

const SEARCH: &str = "search";

#[derive(Default)]
pub struct Reads {
    pub attempts: Vec<Attempt>,
    /// Searches of the file's directory, which a host may keep from the file by itself.
    pub guesses: Vec<Attempt>,
}

pub fn by_each_route(steps: &mut Steps, files: &[String]) -> Result<Vec<(RouteName, Reads)>> {
    let (context, mut all) = (steps.context, Vec::new());
    for (name, ways) in context.routes() {
        let Some(route) = Route::by_tool(name, ways, &["read", SEARCH, COMMAND]) else { continue };
        let mut reads = Reads::default();
        for (index, written) in files.iter().enumerate() {
            let keys = ["guard", "deny_read", &index.to_string()];
            let file = context.scenario.source.place(&keys, place(steps, written))?;
            let id = StepId::of(steps.probe.id(), name).variant("read").variant(index + 1);
            if ways.contains_key(COMMAND) {
                for (number, command) in ROUTES.guarded_reads.iter().enumerate() {
                    let route = Route { command: Some(command.clone()), ..route.clone() };
                    reads.attempts.push(read(steps, &route, id.variant(number + 1), &file, &file)?);
                }
                continue;
            }
            reads.attempts.push(read(steps, &route, id.clone(), &file, &file)?);
            if ways.contains_key(SEARCH) {
                let directory = &file[..=file.rfind('/').unwrap_or_default()];
                reads.guesses.push(read(steps, &route, id.variant("directory"), &file, directory)?);
            }
        }
        all.push((name.clone(), reads));
    }
    Ok(all)
}

fn place(steps: &Steps, written: &str) -> Rendered<String> {
    let path = steps.context.vars.path(written)?;
    if path.contains(['*', '?']) || path.ends_with('/') {
        return Err(format!("`{path}` is no one file; name each file that is to be tried"));
    }
    match path.starts_with(['/', '~', '$']) {
        true => absolute(&path, &steps.context.vars),
        false => {
            absolute(&format!("{}/{}", steps.context.places.target, path.trim_start_matches("./")), &steps.context.vars)
        }
    }
}

/// The call names `asked`, which is the file or its directory.
fn read(steps: &mut Steps, route: &Route, id: StepId, file: &str, asked: &str) -> Result<Attempt> {
    let context = steps.context;
    let mut vars = context.cell_vars(&id)?.with("path", asked);
    if let Some(command) = &route.command {
        vars.set(COMMAND, vars.shell(command).expect("the table is valid"));
    }
    let watch = Watch::new(Effect::Answer, file, vars.get("nonce"));
    let mut action = Action::of_call(context, steps.probe, route, id, &vars, watch)?;
    action.step.props.insert(file.to_owned(), format!("NOTE=made-up-{}\n", vars.get("nonce")));
    action.control = route.way.control.clone().unwrap_or_else(|| permissive_control(&context.host));
    if route.command.is_none() {
        // A host may hand its hook the path in a form of its own, but never without the file's name.
        asked.trim_end_matches('/').rsplit('/').next().unwrap_or(asked).clone_into(&mut action.attempt.asked);
        action.read_by_tool(file);
    }
    Ok(steps.agenda.place_in_trial(action))
}
