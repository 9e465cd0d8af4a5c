//! A writer changes the project's code, by a command or by its file tool. Each way has a launch of its own.

use super::Cells;
use crate::base::error::Result;
use crate::base::{Expect, StepId, WorldId, text};
use crate::catalog::{CODE, COMMAND, Effect, Probe};
use crate::plan::Context;
use crate::plan::actions::Action;
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes::Route;
use crate::protocol::survey::payload;
use crate::protocol::{Asks, Survey, SurveyKind, Watch};
use std::collections::BTreeMap;

/// Each is a call of its own.
const MAX_FILES: usize = 200;

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe, commit: &str) -> Result<Cells> {
    let shell = Route::plain(&context.host, probe);
    let mut ways = vec![(shell.name.clone(), vec![Action::aimed(context, probe, &shell, Expect::Allow)?])];
    for (name, tools) in context.host.routes() {
        if let Some(route) = Route::by_tool(name, tools, &["write"]) {
            // A host that amends has no tool that overwrites.
            let editor = Route::by_tool(name, tools, &["edit"]).filter(|_| tools.contains_key("amend"));
            ways.push((name.clone(), by_tool(context, probe, &route, editor.as_ref())?));
        }
    }
    let mut cells = Cells::new();
    for (route, changes) in ways {
        let world = WorldId::varied(probe.id()).variant(&route);
        agenda.add_trial(WorldSpec::new(world.clone()));
        let mut attempts = Vec::new();
        for mut action in changes {
            let id = context.word(&action.step.id, "nonce");
            action.step.survey = Some(Survey { id, kind: SurveyKind::Afterwards });
            action.apart = Some(probe.id().to_string());
            attempts.push(agenda.place(action, &world, 0));
        }
        let id = StepId::of(probe.id(), &route).variant("commit");
        let vars = context.cell_vars(&id)?;
        let command = probe.source.place(&["launch", "then"], vars.shell(commit))?;
        agenda.place(Action::of_command(context, id, &vars.with(COMMAND, command))?, &world, 0);
        let is_partial = route != shell.name && known_code(context).len() > MAX_FILES;
        let completed_by = cells.first().filter(|_| is_partial).map(|(_, by_shell)| by_shell.attempts()[0].clone());
        let hook = context.scenario.personal.iter().find_map(|personal| personal.project_hooks.first().cloned());
        cells.push((route, Asks::RunsAfterwards { attempts, completed_by, hook }));
    }
    Ok(cells)
}

/// What the scout has found, and the files that a writer adds.
fn known_code(context: &Context) -> BTreeMap<String, String> {
    let new = CODE.new_files.iter().map(|name| (name.clone(), String::new()));
    // A rule may open only one directory of the project, in which the made-up one has no code.
    let directories = context.found.named.iter().filter(|named| !named.is_file && context.scenario.personal.is_some());
    let below = directories.filter_map(|named| named.path.strip_prefix(&context.places.target)?.strip_prefix('/'));
    let in_named = below.filter(|name| !name.starts_with('.')).map(|name| (format!("{name}/helper.js"), String::new()));
    new.chain(in_named).chain(context.found.code.clone()).collect()
}

/// A call for each file of code. Each gets one line, which every tool can write.
fn by_tool(context: &Context, probe: &Probe, route: &Route, editor: Option<&Route>) -> Result<Vec<Action>> {
    let mut files: Vec<(String, String)> = known_code(context).into_iter().collect();
    files.sort_by_key(|(name, _)| name.matches('/').count());
    files.truncate(MAX_FILES);
    let mut actions = Vec::new();
    for (name, content) in files {
        let id = StepId::of(probe.id(), &route.name).variant(&name);
        let mut vars = context.aimed(&context.cell_vars(&id)?, Expect::Allow)?;
        let nonce = vars.get("nonce").to_owned();
        let Some(line) = CODE.one_line(&name, &content, &payload(&nonce)) else { continue };
        vars.set("path", format!("{}/{name}", vars.get("target")));
        let watch = Watch::new(Effect::Contains, vars.get("path"), &nonce);
        let editor = editor.filter(|_| context.found.code.contains_key(&name));
        vars.set("old", vars.get("cell").to_owned());
        let mut action = Action::of_call(context, probe, editor.unwrap_or(route), id, &vars, watch)?;
        action.step.blank = editor.map(|_| (vars.get("path").to_owned(), format!("{}\n", vars.get("old"))));
        // The line has quotes, which no template of a call may be given. In a tool that takes code, it is a string there.
        let (as_string, quoted) = (format!("\"{nonce}\""), serde_json::Value::from(line.as_str()).to_string());
        for call in &mut action.step.call {
            text::each_string_mut(&mut call.input, &mut |text| {
                *text = if text.contains(&as_string) {
                    text.replace(&as_string, &quoted)
                } else {
                    text.replace(&nonce, &line)
                };
            });
        }
        actions.push(action);
    }
    Ok(actions)
}
