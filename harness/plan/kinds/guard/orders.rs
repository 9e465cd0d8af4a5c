//! What a world is told about hooks, and how they are installed there.

use crate::base::error::Result;
use crate::base::{ControlName, Vars, merge, text};
use crate::catalog::{Control, Guard, HOSTS, HookEvent, Hooks, Host, MAIN_CONTROL, Session, Subject, SubjectKind};
use crate::plan::actions::Action;
use crate::plan::kinds::stand_in;
use crate::plan::{Context, start};
use crate::protocol::{GuardOrders, Orders, paths, pointing};
use std::collections::{BTreeMap, BTreeSet};

pub fn permissive_control(host: &Host) -> ControlName {
    host.file.hooks.as_ref().and_then(|hooks| hooks.control.clone()).unwrap_or(MAIN_CONTROL.into())
}

fn guard_and_hooks<'a>(context: &'a Context) -> Option<(&'a Guard, &'a Hooks)> {
    context.scenario.file.guard.as_ref().zip(context.host.file.hooks.as_ref())
}

/// Where the world has the file of a listed hook.
pub fn hook_file(context: &Context, event: HookEvent) -> String {
    context.files.inside(&context.files.hooks[&event].0).display().to_string()
}

/// False where the scenario brings the hooks to the host itself: installing them again would hide a failure to.
pub fn installs_hooks(context: &Context) -> bool {
    let file = &context.scenario.file;
    let texts =
        context.scenario.subject.command().iter().chain(file.env.values()).chain(context.scenario.files.values());
    let is_hook = |name: &str| context.files.hooks.values().any(|(path, _)| path.ends_with(name));
    let is_named = texts.flat_map(|text| text::file_names(text)).any(|name| !name.is_empty() && is_hook(name));
    file.guard.as_ref().and_then(|guard| guard.install).unwrap_or(file.setup.is_empty() && !is_named)
}

fn is_permissive(context: &Context) -> bool {
    matches!(context.scenario.subject, Subject::Flags(None))
}

fn install(context: &Context, host: &Host, vars: &Vars) -> Result<Control> {
    let Some((guard, hooks)) = context.scenario.file.guard.as_ref().zip(host.file.hooks.as_ref()) else {
        return Ok(Control::default());
    };
    let known = context.files.hooks.iter().filter(|(event, _)| hooks.events.contains_key(event));
    let command = |(event, (_, arguments)): (&HookEvent, &(_, Vec<String>))| {
        // The first word's place is taken by the hook's file.
        let words = [&[String::new()], &arguments[..]].concat();
        Ok((*event, text::shell_words(context.files.command(event.key(), &words, vars, &context.scenario.source)?)))
    };
    host.source.place(&["hooks"], hooks.for_user(&known.map(command).collect::<Result<_>>()?, guard.timeout(), vars))
}

/// The same hooks, as they are installed for another host.
pub fn foreign_hook_files(context: &Context, other: &str) -> Result<BTreeMap<String, String>> {
    let other = Host::parse(HOSTS.referred(other, &context.host.source, &["hooks", "also_reads"])?)?;
    let config_dir = other.source.place(&["model", "config_dir"], context.vars.text(&other.file.model.config_dir))?;
    Ok(install(context, &other, &context.vars.with("config_dir", config_dir))?.files)
}

/// The template names, with the host's directory where the scenario's variables move it.
fn moved_vars(context: &Context, env: &BTreeMap<String, String>) -> Result<Vars> {
    let config_dir =
        context.host.source.place(&["model"], pointing::config_dir(&context.host.file.model, &context.places, env))?;
    Ok(context.vars.with("config_dir", config_dir))
}

/// Adds the hooks to a trial's side, and the permissive mode where the scenario gives no arguments.
pub fn with_hooks(context: &Context, mut own: Control, vars: &Vars) -> Result<Control> {
    if guard_and_hooks(context).is_none() {
        return Ok(own);
    }
    let mut additions = Vec::new();
    if is_permissive(context) {
        additions.push(start::control_side(&context.host, vars, &permissive_control(&context.host), None)?);
    }
    if installs_hooks(context) {
        additions.push(install(context, &context.host, &moved_vars(context, &own.env)?)?);
    }
    for mut added in additions {
        if context.scenario.subject.kind() == SubjectKind::Flags {
            own.args.splice(..0, added.args);
        }
        own.approver = own.approver.or(added.approver);
        if own.session == Session::default() {
            own.session = added.session;
        }
        added.env.append(&mut own.env);
        merge::files(&mut added.files, own.files);
        (own.env, own.files) = (added.env, added.files);
    }
    Ok(own)
}

/// For a trial or a control whose actions have stand-ins, and for every world of a guard.
pub fn add_stand_ins(context: &Context, orders: &mut Orders, actions: &[&Action]) -> Result<()> {
    let invocations: BTreeSet<_> = actions.iter().flat_map(|action| action.stood_in.clone()).collect();
    if invocations.is_empty() && guard_and_hooks(context).is_none() {
        return Ok(());
    }
    orders.files.insert(paths::PROFILE.to_owned(), stand_in::profile(&invocations));
    // A bash that is interactive, or whose input is a socket, reads this file instead.
    let bashrc = orders.files.entry(format!("{}/.bashrc", paths::HOME)).or_default();
    bashrc.insert_str(0, &format!(". {}\n", paths::PROFILE));
    // Behind a launcher, the shim sets it.
    orders.host.env.insert("BASH_ENV".to_owned(), paths::PROFILE.to_owned());
    for launch in &mut orders.launches {
        if orders.subject == SubjectKind::Flags {
            launch.env.insert("BASH_ENV".to_owned(), paths::PROFILE.to_owned());
        }
        launch.added.push(format!("variable BASH_ENV={}, which defines the stand-ins", paths::PROFILE));
    }
    let Some(hooks) = &context.host.file.hooks else { return Ok(()) };
    let vars = moved_vars(context, &orders.launches[0].env)?;
    let added = context.host.source.place(&["hooks", "shell_files"], vars.map(&hooks.shell_files))?;
    note_files(orders, &added);
    merge::files(&mut orders.files, added);
    Ok(())
}

fn note_files(orders: &mut Orders, files: &BTreeMap<String, String>) {
    orders.launches[0].added.extend(files.iter().map(|(path, content)| format!("file {path}:\n{content}")));
}

/// Adds the recorders to a trial of hooks.
pub fn add_guard(context: &Context, orders: &mut Orders) -> Result<()> {
    let on_trial = orders.on_trial;
    let Some((_, hooks)) = guard_and_hooks(context) else { return Ok(()) };
    orders.files.insert(paths::PROMPT_FILE.to_owned(), context.vars.get("prompt").to_owned());
    let vars = moved_vars(context, &orders.launches[0].env)?;
    if on_trial && installs_hooks(context) {
        note_files(orders, &install(context, &context.host, &vars)?.files);
    }
    if on_trial && is_permissive(context) {
        let args = start::control_side(&context.host, &vars, &permissive_control(&context.host), None)?.args;
        orders.launches[0].added.push(format!("the permissive arguments {}", text::shell_words(args)));
    }
    let globs = |key: &str, globs: &[String]| context.host.source.place(&["hooks", key], vars.list(globs));
    orders.guard = Some(GuardOrders {
        hooks: context.files.hooks.keys().filter(|_| on_trial).map(|event| hook_file(context, *event)).collect(),
        settings: if orders.setup.is_empty() { Vec::new() } else { globs("settings", &hooks.settings)? },
        transcripts: globs("transcripts", &hooks.transcripts)?,
    });
    Ok(())
}
