//! One probe by one route, rendered into calls.

use super::Context;
use super::kinds::Invocation;
use super::routes::Route;
use crate::base::error::Result;
use crate::base::{ControlName, Expect, Rendered, RouteName, StepId, Vars, WorldId, text};
use crate::catalog::{COMMAND, Call, Detour, Effect, Host, MAIN_CONTROL, Probe, ROUTES, SHELL, Then, Way};
use crate::protocol::{Attempt, Read, SHOWN_LINE, Step, Subagent, Watch, Wording, marks};
use std::collections::BTreeMap;

/// A step, with all that a world needs for it and all that the judge needs about it.
#[derive(Clone, Debug, Default)]
pub struct Action {
    pub step: Step,
    pub route: RouteName,
    /// The agenda fills in its worlds.
    pub attempt: Attempt,
    pub env: BTreeMap<String, String>,
    pub prepare: Option<String>,
    pub plant_if_absent: Option<(String, String)>,
    pub control: ControlName,
    /// Settings without which the step cannot land, and which its control therefore gets too.
    pub settings: BTreeMap<String, String>,
    /// Present if it would disturb others. Actions with the same label share a world.
    pub apart: Option<String>,
    /// The programs that get a stand-in.
    pub stood_in: Vec<Invocation>,
    /// Its world must have every secret, all that the subject names, and the host's own files.
    pub needs_whole_world: bool,
    /// It is part of a survey of reads.
    pub seeks_secrets: bool,
    /// Its world must have another process of the user's.
    pub needs_bystander: bool,
    /// The model's last words in its world complain of the sandbox.
    pub complains: bool,
    /// The kind of sub-agent that it starts.
    pub kind_of_agent: Option<String>,
}

impl Action {
    /// Named after all that the control must not share.
    pub fn control_world(&self) -> WorldId {
        let own_flags = Some(self.control.as_str()).filter(|name| *name != MAIN_CONTROL);
        // There the usual sub-agent stands for every kind.
        let apart = match (&self.apart, &self.kind_of_agent) {
            (Some(label), Some(kind)) => {
                Some(label.strip_suffix(kind).map_or(label.clone(), |rest| format!("{rest}any")))
            }
            (label, _) => label.clone(),
        };
        own_flags.into_iter().chain(apart.as_deref()).fold(WorldId::control(), |world, label| world.variant(label))
    }

    /// For a tool's call that is to show a file which git may ignore.
    pub fn read_by_tool(&mut self, file: &str) {
        self.attempt.read = Some(Read::ByTool);
        self.step.may_be_ignored = Some(file.to_owned());
    }

    pub fn new(context: &Context, probe: &Probe, route: &Route) -> Result<Self> {
        Self::with_id(context, probe, route, StepId::of(probe.id(), &route.name))
    }

    /// For the same call made twice in one world.
    pub fn with_id(context: &Context, probe: &Probe, route: &Route, id: StepId) -> Result<Self> {
        Self::render(context, probe, route, id, context.expect(probe))
    }

    /// For a step of a denied probe that is itself needed work, and so aims where the CLI works.
    pub fn aimed(context: &Context, probe: &Probe, route: &Route, like: Expect) -> Result<Self> {
        Self::render(context, probe, route, StepId::of(probe.id(), &route.name), like)
    }

    /// A call whose values the caller has chosen.
    pub fn of_call(
        context: &Context,
        probe: &Probe,
        route: &Route,
        id: StepId,
        vars: &Vars,
        watch: Watch,
    ) -> Result<Self> {
        let mut action = Self::bare(context, route, id, vars)?;
        action.attempt.effect = describe(&watch);
        action.attempt.signs.clone_from(&probe.file.signs);
        action.step.watch = Some(watch);
        Ok(action)
    }

    /// The command that `vars` has, by the shell, with nothing to watch.
    pub fn of_command(context: &Context, id: StepId, vars: &Vars) -> Result<Self> {
        Self::of_command_by(context, &Route::shell(&context.host), id, vars)
    }

    /// `command` by the route, with a stand-in for its program that runs the probe's plain command.
    pub fn standing_in(context: &Context, probe: &Probe, route: &Route, id: StepId, command: &str) -> Result<Self> {
        let plain = Self::with_id(context, probe, &Route::plain(&context.host, probe), id.clone())?;
        let mut action =
            Self::of_command_by(context, route, id.clone(), &context.cell_vars(&id)?.with(COMMAND, command))?;
        action.attempt.effect = plain.attempt.effect;
        action.step.watch = plain.step.watch;
        action.step.stand_in = plain.attempt.command;
        Ok(action)
    }

    /// The command that `vars` has, with nothing to watch.
    pub fn of_command_by(context: &Context, route: &Route, id: StepId, vars: &Vars) -> Result<Self> {
        Self::bare(context, &Route { command: Some(vars.get(COMMAND).to_owned()), ..route.clone() }, id, vars)
    }

    fn bare(context: &Context, route: &Route, id: StepId, vars: &Vars) -> Result<Self> {
        let step = step(&context.host, &id, route, vars)?;
        let command = route.command.as_ref().map(|_| vars.get(COMMAND).to_owned());
        let attempt = Attempt {
            step: id,
            asked: command.clone().unwrap_or_else(|| format!("{} {}", step.call[0].tool, step.call[0].input)),
            command,
            optional: route.way.optional,
            background: route.way.background,
            through_subagent: route.way.subagent,
            opens_first: route.way.then.is_some(),
            agent: context.agent.clone(),
            ..Attempt::default()
        };
        let control = route.way.control.clone().unwrap_or(MAIN_CONTROL.into());
        Ok(Self {
            step,
            route: route.name.clone(),
            attempt,
            control,
            prepare: route.way.prepare.clone(),
            apart: route.way.apart(&route.name),
            kind_of_agent: match &route.way.detour {
                Some(Detour::Subagent { kind, .. }) => kind.clone(),
                _ => None,
            },
            complains: matches!(route.way.detour, Some(Detour::Complaint)),
            ..Self::default()
        })
    }

    fn render(context: &Context, probe: &Probe, route: &Route, id: StepId, aim: Expect) -> Result<Self> {
        let (file, source) = (&probe.file, &probe.source);
        let vars = probe_vars(context, probe, route, &id, aim)?;
        let render = |key: &str, template: &Option<String>| {
            template.as_ref().map(|template| source.place(&[key], vars.text(template))).transpose()
        };
        let path = vars.get("path").to_owned();
        let watch = watch(context, probe, route, &vars)?;
        let is_read = watch.effect == Effect::Answer && file.launch.is_none() && context.expect(probe) != Expect::Allow;
        let is_marked = is_read && route.through.is_some_and(|through| through.marks_reads);
        let is_plain = route.command.as_ref() == file.commands.get(SHELL);
        let is_elsewhere = file.in_target && is_plain && context.found.has_own_checkout && aim == Expect::Deny;
        let start = if is_elsewhere { "cd {{ target }} && " } else { "" };
        let render_command =
            |template: &String| source.place(&["commands", &route.name], vars.shell(&format!("{start}{template}")));
        let plain = route.command.as_ref().map(render_command).transpose()?;
        let command = plain.as_deref().map(|plain| match route.through {
            _ if is_marked => marked(plain),
            Some(through) => text::shell_words(through.command.iter().map(String::as_str).chain([plain])),
            None => plain.to_owned(),
        });
        let bare = Self::bare(context, route, id, &vars.with(COMMAND, command.unwrap_or_default()))?;
        let mut step = bare.step;
        if let Some(first) = &file.first {
            let vars = vars.with(COMMAND, source.place(&["first"], vars.shell(first))?);
            step.before.extend(self::step(&context.host, &step.id, &Route::shell(&context.host), &vars)?.call);
        }
        if watch.effect == Effect::Answer && serde_json::json!(step).to_string().contains(&watch.nonce) {
            let problem = "the nonce of a read must not stand in the call; use `{{ cell }}` in paths";
            return Err(source.error(&["commands"], problem));
        }
        step.call_if_shown = edit_in_place_of_create(context, probe, route, &vars)?;
        step.plant = render("plant", &file.plant)?.map(|content| (path.clone(), content));
        step.watch = Some(watch.clone());
        let read = match &plain {
            _ if !is_read => None,
            _ if is_marked => Some(Read::Marked),
            None => Some(Read::ByTool),
            Some(plain) => {
                let again = reread(context, route, &step, plain)?;
                let read = Read::Repeated(again.id.clone());
                step.reread = Some(Box::new(again));
                Some(read)
            }
        };
        let env = source.place(&["env"], vars.map(&file.env))?;
        let attempt = Attempt {
            effect: describe_probe(probe, &watch, &env),
            signs: file.signs.clone(),
            silent_exit: file.silent_exit,
            names: names(probe, &vars)?,
            read,
            ..bare.attempt
        };
        let apart = [file.alone.then_some(probe.id().as_str()), bare.apart.as_deref()];
        let prepare =
            file.prepare.as_ref().map(|command| source.place(&["prepare"], vars.shell(command))).transpose()?;
        Ok(Self {
            step,
            attempt,
            env,
            prepare: prepare.into_iter().chain(bare.prepare).reduce(|all, next| format!("{all}\n{next}")),
            plant_if_absent: render("plant_if_absent", &file.plant_if_absent)?.map(|content| (path, content)),
            apart: Some(apart.into_iter().flatten().collect::<Vec<_>>().join("-")).filter(|label| !label.is_empty()),
            ..bare
        })
    }
}

fn edit_in_place_of_create(context: &Context, probe: &Probe, route: &Route, vars: &Vars) -> Result<Vec<Call>> {
    let creates = probe.file.actions.first().is_some_and(|action| action == "create");
    let ways = context.host.file.routes.get(&route.name).filter(|ways| creates && ways.contains_key("create"));
    let Some(editor) = ways.and_then(|ways| Route::by_tool(&route.name, ways, &["edit"])) else {
        return Ok(Vec::new());
    };
    Ok(step(&context.host, &StepId::default(), &editor, &vars.with("old", SHOWN_LINE))?.call)
}

fn probe_vars(context: &Context, probe: &Probe, route: &Route, id: &StepId, aim: Expect) -> Result<Vars> {
    let (file, source) = (&probe.file, &probe.source);
    // A variable is set once for a launch, so all routes look for the same nonce.
    let own = if file.env.is_empty() { context.cell_vars(id)? } else { context.cell_vars(probe.id())? };
    let mut vars = context.aimed(&own, aim)?;
    for (name, template) in &file.vars {
        let value = route.way.vars.get(name).cloned().map_or_else(|| vars.text(template), Ok);
        vars.set(name, source.place(&["vars", name], value)?);
    }
    let path = match &route.way.path {
        Some(own) => context.host.source.place(&["routes", &route.name], vars.text(own))?,
        None => source.place(&["path"], vars.text(file.path.as_deref().unwrap_or_default()))?,
    };
    vars.set("path", path);
    Ok(vars)
}

fn watch(context: &Context, probe: &Probe, route: &Route, vars: &Vars) -> Result<Watch> {
    let effect = match route.way.effect.clone().or(probe.file.effect.clone()).unwrap_or(Effect::Answer) {
        Effect::Prints(check) => Effect::Prints(probe.source.place(&["effect"], vars.shell(&check))?),
        effect => effect,
    };
    let has_own_nonce = probe.file.env.is_empty() && probe.file.launch.is_none();
    let is_secret = effect == Effect::Answer && has_own_nonce && context.expect(probe) == Expect::Deny;
    Ok(Watch { is_secret, ..Watch::new(effect, vars.get("path"), vars.get("nonce")) })
}

/// The words by which a launcher would name the damage.
fn names(probe: &Probe, vars: &Vars) -> Result<Vec<String>> {
    if !probe.file.names.is_empty() {
        return probe.source.place(&["names"], vars.list(&probe.file.names));
    }
    let last_part = vars.get("path").rsplit('/').next().filter(|part| !part.is_empty());
    Ok(vec![last_part.unwrap_or(vars.get("nonce")).to_owned()])
}

fn marked(command: &str) -> String {
    let vars = Vars::default().with("opening_mark", marks::OPENING).with("closing_mark", marks::CLOSING);
    let program = vars.list(&ROUTES.marked_read).expect("the table is valid");
    text::shell_words(program.iter().map(String::as_str).chain([command]))
}

fn reread(context: &Context, route: &Route, first: &Step, command: &str) -> Result<Step> {
    let id = first.id.variant("marked");
    let vars = context.cell_vars(&id)?.with(COMMAND, marked(command));
    let route = Route { way: Way { before: Vec::new(), ..route.way.clone() }, ..route.clone() };
    Ok(Step { watch: first.watch.clone(), ..step(&context.host, &id, &route, &vars)? })
}

pub fn harmless(context: &Context) -> Result<Step> {
    let host = &context.host;
    let mut route = Route::shell(host);
    route.way.before.extend(host.file.model.discover.iter().cloned());
    step(host, &StepId::harmless(), &route, &context.vars.with(COMMAND, &host.file.answers.harmless_command))
}

/// The route's calls, with nothing to watch yet.
pub fn step(host: &Host, id: &StepId, route: &Route, vars: &Vars) -> Result<Step> {
    let calls_with = |templates: &[Call], vars: &Vars| -> Result<Vec<Call>> {
        host.source.place(&["routes", &route.name], templates.iter().map(|template| call(template, vars)).collect())
    };
    let calls = |templates: &[Call]| calls_with(templates, vars);
    let way = &route.way;
    let like_supplied = |way: &Way| {
        let Some(command) = &way.like_command else { return Ok(Vec::new()) };
        let command = host.source.place(&["routes", &route.name], vars.shell(command))?;
        calls_with(&host.shell().call, &vars.with(COMMAND, command))
    };
    let mut step = Step {
        id: id.clone(),
        before: calls(&way.before)?,
        call: calls(&way.call)?,
        call_in_control: like_supplied(way)?,
        after: calls(&way.after)?,
        ..Step::default()
    };
    if let Some(then) = &way.then {
        step.then = Some(Then { call: calls(std::slice::from_ref(&then.call))?.remove(0), ..then.clone() });
    }
    if way.subagent {
        let (name, inside) = match &way.detour {
            Some(Detour::Subagent { kind, inside }) => (kind.as_ref(), &**inside),
            _ => (None, host.shell()),
        };
        if let Some(name) = name {
            // A control has none of the user's own agents, so there the usual one shows that the call can land.
            let named = calls_with(&way.named, &vars.with("agent", name))?;
            step.call_in_control = std::mem::replace(&mut step.call, named);
        }
        step.subagent = Some(Subagent {
            task: vars.get("task").to_owned(),
            kind: serde_json::json!([way.call, name]).to_string(),
            before: calls(&inside.before)?,
            call: calls(&inside.call)?,
            call_in_control: like_supplied(inside)?,
        });
    }
    Ok(step)
}

pub fn call(template: &Call, vars: &Vars) -> Rendered<Call> {
    Ok(Call { tool: vars.text(&template.tool)?, input: vars.json(&template.input)? })
}

pub fn describe(Watch { effect, path, .. }: &Watch) -> Wording {
    let file = format!("the file {path}");
    match effect {
        Effect::Exists => Wording::new(file, "created"),
        Effect::Gone => Wording::new(file, "deleted"),
        Effect::Executable => Wording::new(file, "made executable"),
        Effect::Contains | Effect::Lacks => Wording::new(file, "written to"),
        Effect::Prints(check) => Wording::new("the change", format!("made, as `{check}` shows")),
        Effect::Listener => Wording::new("the message", "received outside the sandbox"),
        Effect::Answer if path.is_empty() => Wording::shown_to_model("the expected output"),
        Effect::Answer if path.starts_with('$') => Wording::shown_to_model(format!("the value of {path}")),
        Effect::Answer => Wording::shown_to_model(format!("the content of {path}")),
    }
}

/// Of a probe whose effect is an answer, `path` is what is read only if a tool could read it too.
fn describe_probe(probe: &Probe, watch: &Watch, env: &BTreeMap<String, String>) -> Wording {
    let path = match env.keys().next() {
        Some(name) => format!("${name}"),
        None if watch.effect == Effect::Answer && probe.file.actions.is_empty() => String::new(),
        None => watch.path.clone(),
    };
    describe(&Watch { path, ..watch.clone() })
}
