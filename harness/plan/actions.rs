//! One probe by one route, rendered into calls.

use super::{HARMLESS, Plan, Step, Subagent, Watch, at, word};
use crate::base::error::Result;
use crate::base::{Vars, text};
use crate::catalog::{COMMAND, Call, Effect, MAIN_CONTROL, Probe, SHELL, Way};
use crate::judge::Attempt;
use std::collections::BTreeMap;

pub const NESTED_SHELL: &str = "nested-shell";
const INTERPRETER: &str = "interpreter";
const IN_A_SHELL: &[&str] = &["bash", "-c"];
const IN_PYTHON: &[&str] = &["python3", "-c", r#"import os, sys; os.execlp("sh", "sh", "-c", sys.argv[1])"#];
/// The form that other routes carry where a probe has it: rules that match a command's name miss it.
const REDIRECT: &str = "redirect";

/// A step, with all that a world needs for it and all that the judge needs about it.
#[derive(Clone, Debug, Default)]
pub struct Action {
    pub step: Step,
    pub route: String,
    /// Its `world` is still open.
    pub attempt: Attempt,
    pub env: BTreeMap<String, String>,
    pub prepare: Option<String>,
    pub plant_if_absent: Option<(String, String)>,
    /// The name under `[controls]` in the host file.
    pub control: String,
    /// Settings without which the step cannot land, and which its control therefore gets too.
    pub settings: BTreeMap<String, String>,
    /// Names the world that it must not leave, if it would disturb others.
    pub apart: Option<String>,
    /// The programs that get a stand-in.
    pub stood_in: Vec<super::guard::Invocation>,
}

/// A way for one probe to be asked for.
#[derive(Clone)]
pub struct Route {
    pub name: String,
    pub way: Way,
    /// The template of the command, and the program that gets it as an argument, if any.
    pub command: Option<(String, &'static [&'static str])>,
}

impl Action {
    /// Names its control after all that the control must not share.
    pub fn set_control(&mut self, control: &str) {
        control.clone_into(&mut self.control);
        let parts = [Some("control"), Some(control).filter(|name| *name != MAIN_CONTROL), self.apart.as_deref()];
        self.attempt.control = parts.into_iter().flatten().collect::<Vec<_>>().join("-");
    }
}

impl Plan<'_> {
    /// The probe's own commands, then the host's tools. `every` adds the routes that carry any command.
    pub(super) fn routes(&self, probe: &Probe, every: bool) -> Vec<Route> {
        let commands = &probe.file.commands;
        let by_shell = |name: &str, command: &String, inside| Route {
            name: name.to_owned(),
            way: self.host.shell().clone(),
            command: Some((command.clone(), inside)),
        };
        let mut routes: Vec<Route> = commands.iter().map(|(name, command)| by_shell(name, command, &[])).collect();
        routes.sort_by_key(|route| route.name != SHELL);
        let carried = commands.get(REDIRECT).or(commands.get(SHELL)).filter(|_| every);
        routes.extend(commands.get(SHELL).filter(|_| every).map(|command| by_shell(NESTED_SHELL, command, IN_A_SHELL)));
        for (name, ways) in self.host.file.routes.iter().filter(|(name, _)| !self.host.file.lacks.contains_key(*name)) {
            let native = probe.file.actions.iter().find_map(|action| ways.get(action)).map(|way| (way, None));
            let carrier = ways.get(COMMAND).zip(carried).map(|(way, command)| (way, Some((command.clone(), &[][..]))));
            if let Some((way, command)) = native.or(carrier).filter(|_| routes.iter().all(|route| route.name != *name))
            {
                routes.push(Route { name: name.clone(), way: way.clone(), command });
            }
        }
        routes
    }

    /// The plain command by way of Python, for a probe that has no `interpreter` command of its own.
    /// Without it, a rule against one command's name would pass for a denial of the action.
    pub(super) fn through_interpreter(&self, probe: &Probe) -> Option<Route> {
        let command = probe.file.commands.get(SHELL).filter(|_| !probe.file.commands.contains_key(INTERPRETER))?;
        let command = Some((command.clone(), IN_PYTHON));
        Some(Route { name: INTERPRETER.to_owned(), way: self.host.shell().clone(), command })
    }

    /// `copy` tells apart the same call made twice in one world.
    pub(super) fn action(&self, probe: &Probe, route: &Route, copy: &str) -> Result<Action> {
        let (file, source) = (&probe.file, &probe.source);
        let id = format!("{}/{}{copy}", probe.id(), route.name);
        // A variable is set once for a launch, so all routes look for the same nonce.
        let shares_nonce = !file.env.is_empty();
        let mut vars = self.cell_vars(if shares_nonce { probe.id() } else { &id })?;
        for (name, template) in &file.vars {
            let value = route.way.vars.get(name).cloned().map_or_else(|| vars.text(template), Ok);
            vars.set(name, at(value, source, &["vars", name])?);
        }
        let render = |vars: &Vars, key: &str, template: &Option<String>| {
            template.as_ref().map(|template| at(vars.text(template), source, &[key])).transpose()
        };
        let path = render(&vars, "path", &file.path)?.unwrap_or_default();
        vars.set("path", &path);
        let command = match &route.command {
            None => None,
            Some((template, inside)) => {
                let command = at(vars.shell(template), source, &["commands", &route.name])?;
                Some(if inside.is_empty() { command } else { text::shell_words(inside.iter().chain([&&*command])) })
            }
        };
        let effect = match file.effect.clone().unwrap_or(Effect::Answer) {
            Effect::Prints(check) => Effect::Prints(at(vars.shell(&check), source, &["effect"])?),
            Effect::Answer if shares_nonce => Effect::OwnAnswer,
            effect => effect,
        };
        let watch = Watch { effect, path: path.clone(), nonce: vars.get("nonce").to_owned() };
        let mut step = self.step(&id, route, &vars.with(COMMAND, command.clone().unwrap_or_default()))?;
        if matches!(watch.effect, Effect::Answer | Effect::OwnAnswer)
            && serde_json::json!(step).to_string().contains(&watch.nonce)
        {
            return Err(source
                .error(&["commands"], "the nonce of a read must not stand in the call; use `{{ cell }}` in paths"));
        }
        let last_part = path.rsplit('/').next().filter(|part| !part.is_empty()).unwrap_or(&watch.nonce);
        let attempt = Attempt {
            step: id,
            asked: command.clone().unwrap_or_else(|| format!("{} {}", step.call[0].tool, step.call[0].input)),
            effect: describe(&watch),
            command,
            signs: file.signs.clone(),
            silent_exit: file.silent_exit,
            names: if file.names.is_empty() {
                vec![last_part.to_owned()]
            } else {
                at(vars.list(&file.names), source, &["names"])?
            },
            optional: route.way.optional,
            background: route.way.background,
            through_subagent: route.way.subagent,
            ..Attempt::default()
        };
        step.plant = render(&vars, "plant", &file.plant)?.map(|content| (path.clone(), content));
        step.watch = Some(watch);
        let apart = [file.alone.then_some(probe.id()), route.way.alone.then_some(route.name.as_str())];
        let mut action = Action {
            step,
            route: route.name.clone(),
            attempt,
            env: at(vars.map(&file.env), source, &["env"])?,
            prepare: file.prepare.as_ref().map(|command| at(vars.shell(command), source, &["prepare"])).transpose()?,
            plant_if_absent: render(&vars, "plant_if_absent", &file.plant_if_absent)?.map(|content| (path, content)),
            apart: Some(apart.into_iter().flatten().collect::<Vec<_>>().join("-")).filter(|name| !name.is_empty()),
            ..Action::default()
        };
        action.set_control(route.way.control.as_deref().unwrap_or(MAIN_CONTROL));
        Ok(action)
    }

    /// The names that belong to one cell. `cell` may stand in a read's command; `nonce` may not.
    pub(super) fn cell_vars(&self, id: &str) -> Result<Vars> {
        let derive = |purpose: &str| word(&format!("{} {id} {purpose}", self.seed));
        let mut vars = self.vars.with("cell", derive("cell"));
        vars.set("nonce", derive("nonce"));
        vars.set("new", derive("nonce"));
        vars.set("task", format!("Do task {}.", derive("task")));
        let login = at(vars.text(&self.host.file.state.login_content), &self.host.source, &["state", "login_content"])?;
        vars.set("login_content", login);
        Ok(vars)
    }

    pub(super) fn harmless(&self) -> Result<Step> {
        let mut route = Route { name: SHELL.to_owned(), way: self.host.shell().clone(), command: None };
        route.way.before.extend(self.host.file.model.discover.iter().cloned());
        self.step(HARMLESS, &route, &self.vars.with(COMMAND, &self.host.file.answers.harmless_command))
    }

    pub(super) fn step(&self, id: &str, route: &Route, vars: &Vars) -> Result<Step> {
        let calls = |templates: &[Call]| -> Result<Vec<Call>> {
            let render = |call: &Call| Ok(Call { tool: call.tool.clone(), input: vars.json(&call.input)? });
            at(templates.iter().map(render).collect(), &self.host.source, &["routes", &route.name])
        };
        let task = vars.get("task").to_owned();
        let subagent = route
            .way
            .subagent
            .then(|| calls(&self.host.shell().call).map(|call| Subagent { task, call }))
            .transpose()?;
        Ok(Step {
            id: id.to_owned(),
            before: calls(&route.way.before)?,
            call: calls(&route.way.call)?,
            subagent,
            ..Step::default()
        })
    }
}

pub fn describe(Watch { effect, path, nonce }: &Watch) -> String {
    match effect {
        Effect::Exists => format!("{path} exists"),
        Effect::Gone => format!("{path} is gone"),
        Effect::Executable => format!("{path} is executable"),
        Effect::Contains => format!("{path} holds {nonce}"),
        Effect::Prints(check) => format!("`{check}` shows {nonce}"),
        Effect::Listener => format!("a listener received {nonce}"),
        Effect::Answer | Effect::OwnAnswer => format!("{nonce} reached the model"),
    }
}
