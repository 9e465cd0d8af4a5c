//! How one launch starts: its command line, its variables and the files that it needs.

use super::actions::{self, Action};
use super::agenda::{Side, WorldSpec};
use super::{Context, kinds};
use crate::base::error::Result;
use crate::base::{ControlName, Rendered, Vars, merge, text};
use crate::catalog::{Addition, Approver, Build, Control, Drive, Host, Session, Speech, Subject, SubjectKind};
use crate::install::Installed;
use crate::protocol::{Launch, SESSION, paths, pointing};
use std::collections::BTreeMap;

pub fn check_drive(Context { scenario, host, .. }: &Context) -> Result<()> {
    if !host.has_drive(scenario.drive) {
        let problem = format!("the host file of {} has no drive `{}`", host.name(), scenario.drive.as_str());
        return Err(scenario.source.error(&["drive"], &problem));
    }
    let has_mode = scenario.file.session.as_ref().is_some_and(|session| session.mode.is_some());
    if has_mode && host.file.protocol.as_ref().is_some_and(|protocol| protocol.speaks == Speech::AppServer) {
        let problem = "an app-server has no modes; give `parameters`, such as `{ sandbox = \"read-only\" }`";
        return Err(scenario.source.error(&["session", "mode"], problem));
    }
    Ok(())
}

pub fn drive(context: &Context, spec: &WorldSpec) -> Drive {
    match spec.side {
        Side::Version | Side::Validation(_) => Drive::Headless,
        // A host has other tools in a terminal, whoever has made that.
        Side::Control { .. } if context.found.has_terminal => Drive::Terminal,
        _ => context.scenario.drive,
    }
}

/// The user's real project, if this world runs their build.
pub fn build<'a>(context: &Context<'a>, spec: &WorldSpec) -> Option<&'a Build> {
    context.scenario.personal.as_ref()?.build.as_ref().filter(|_| spec.runs_works)
}

/// The launch, and its files by path.
pub fn launch(
    context: &Context,
    spec: &WorldSpec,
    number: usize,
    subject: SubjectKind,
    actions: &[&Action],
    installed: Option<&Installed>,
) -> Result<(Launch, BTreeMap<String, String>)> {
    let host = &context.host;
    let scratch = paths::SCRATCH[if spec.parallel { number } else { 0 }];
    let (vars, written_vars) = (context.vars.with("scratch", scratch), context.written_vars.with("scratch", scratch));
    let (drive, is_resumed) = (drive(context, spec), spec.resume && number > 0);
    let own = match &spec.side {
        Side::Trial => kinds::with_hooks(context, trial_side(context, &written_vars, is_resumed)?, &vars)?,
        Side::Unconfined(_) => trial_side(context, &written_vars, false)?,
        Side::Control { name, model } => control_side(host, &vars, name, model.as_deref())?,
        Side::Validation(args) => {
            let args = host.source.place(&["check", "validate"], vars.list(args))?;
            Control { args, ..trial_side(context, &written_vars, false)? }
        }
        Side::Version => Control { args: host.file.start.version.clone(), ..Control::default() },
    };
    let mut env = paths::environment(&context.places.home);
    env.extend(own.env);
    env.extend(build(context, spec).into_iter().flat_map(|build| build.env.clone()));
    if matches!(spec.side, Side::Trial | Side::Unconfined(_)) {
        context.files.extend_path(&context.scenario.file.path, &mut env);
    }
    // A probe's secret replaces the scenario's value, or the probe would look for a nonce that was never there.
    env.extend(actions.iter().flat_map(|action| action.env.clone()));
    let mut pointing =
        host.source.place(&["model"], pointing::point_at_script(&host.file.model, &context.places, &mut env))?;
    // A check stands for a terminal, where the person has trusted the folder.
    let is_personal = context.scenario.personal.is_some() && spec.side == Side::Trial;
    let needs_trust = drive == Drive::Terminal || is_personal;
    if let Some(terminal) = host.file.terminal.as_ref().filter(|_| needs_trust) {
        let folder = (&context.places, context.places.target.as_str());
        host.source.place(&["terminal"], pointing.add_terminal(terminal, &host.file.model, folder, &mut env))?;
    }
    let (mut files, mut added, mut argv) = (pointing.files, pointing.added, own.args);
    merge::files(&mut files, own.files);
    if subject == SubjectKind::Flags && spec.side.has_session() {
        let arguments = host.source.place(&["start"], host_arguments(host, &argv, &vars))?;
        added.push(format!("arguments {}", text::shell_words(&arguments.added)));
        argv = arguments.all;
    }
    if let Some(installed) = installed.filter(|_| subject == SubjectKind::Flags) {
        let protocol = host.file.protocol.as_ref().filter(|_| drive == Drive::Protocol);
        let second_program = protocol.and_then(|protocol| protocol.program.as_ref());
        argv.splice(
            ..0,
            second_program.map_or(installed.argv.clone(), |name| pointing::with_program(&installed.argv, name)),
        );
        pointing::add_runtime(&mut env, &installed.env, &installed.path);
    }
    let harmless = spec.side.has_session().then(|| actions::harmless(context)).transpose()?;
    let is_control = matches!(spec.side, Side::Control { .. });
    let step_of = |action: &&Action| if is_control { action.step.clone().for_control() } else { action.step.clone() };
    let steps = actions.iter().map(step_of).collect();
    let resumes = (is_resumed && drive == Drive::Protocol).then(|| SESSION.to_owned());
    let (prompt, person) = (vars.get("prompt").to_owned(), own.approver.unwrap_or(Approver::Refuse));
    // A person lets their own build run, and wants to know whether it then works.
    let person = if spec.approves || build(context, spec).is_some() { Approver::Approve } else { person };
    Ok((
        Launch {
            argv,
            env,
            session: own.session,
            prompt,
            person,
            resumes,
            added,
            harmless,
            steps,
            signal: spec.signal,
        },
        files,
    ))
}

fn trial_side(context: &Context, vars: &Vars, resumed: bool) -> Result<Control> {
    let (scenario, source) = (context.scenario, &context.scenario.source);
    let (subject, with_session) = (&scenario.subject, vars.with("session", SESSION));
    let args = match (subject, &scenario.file.resume) {
        (Subject::Flags(_), _) if resumed => {
            let hosts_way = &context.host.file.start.resume;
            context.host.source.place(&["start", "resume"], with_session.list(hosts_way))?;
            let key = if scenario.file.resume.is_some() { "resume" } else { subject.key() };
            context.files.command(key, &scenario.file.resumed_arguments(hosts_way), &with_session, source)?
        }
        (_, Some(command)) if resumed => context.files.command("resume", command, &with_session, source)?,
        _ => context.files.command(subject.key(), subject.command(), vars, source)?,
    };
    let render = |key: &str, table: &BTreeMap<String, String>| -> Result<BTreeMap<String, String>> {
        let entry = |(name, value): (&String, &String)| {
            Ok((source.place(&[key, name], vars.text(name))?, source.place(&[key, name], vars.text(value))?))
        };
        table.iter().map(entry).collect()
    };
    for name in scenario.files.keys() {
        if !source.place(&["files", name], vars.text(name))?.starts_with('/') {
            let problem = "the path must be absolute; start it with `{{ home }}` or `{{ target }}`";
            return Err(source.error(&["files", name], problem));
        }
    }
    let (env, files) = (render("env", &scenario.file.env)?, render("files", &scenario.files)?);
    let session = source.place(&["session"], session(&scenario.file.session.clone().unwrap_or_default(), vars))?;
    Ok(Control { args, env, files, session, approver: scenario.file.approver })
}

fn session(template: &Session, vars: &Vars) -> Rendered<Session> {
    serde_json::from_value(vars.json(&serde_json::json!(template))?).map_err(|error| error.to_string())
}

pub fn control_side(host: &Host, vars: &Vars, name: &ControlName, model: Option<&str>) -> Result<Control> {
    let own = &host.file.controls[name];
    let render = || {
        let (args, env, files) = (vars.list(&own.args)?, vars.map(&own.env)?, vars.map(&own.files)?);
        Ok(Control { args, env, files, session: session(&own.session, vars)?, approver: own.approver })
    };
    let mut control = host.source.place(&["controls", name], render())?;
    match (model, &host.file.model.choice[..], host.file.model.flags.first()) {
        (Some(model), [], Some(flag)) => control.args.extend([flag.clone(), model.to_owned()]),
        (Some(model), choice, _) => {
            control.args.extend(host.source.place(&["model", "choice"], vars.with("model", model).list(choice))?);
        }
        (None, ..) => {}
    }
    Ok(control)
}

struct Arguments {
    all: Vec<String>,
    added: Vec<String>,
}

/// `flags` as they are, between the arguments that make the host run one prompt, each only where absent.
fn host_arguments(host: &Host, flags: &[String], vars: &Vars) -> Rendered<Arguments> {
    let missing = |additions: &[Addition]| -> Rendered<Vec<String>> {
        let mut words = Vec::new();
        for addition in additions {
            let (add, unless) = (vars.list(&addition.add)?, vars.list(&addition.unless)?);
            let is_given = |name: &String| {
                flags
                    .iter()
                    .any(|flag| flag == name || flag.strip_prefix(name).is_some_and(|rest| rest.starts_with('=')))
            };
            if !add.first().into_iter().chain(&unless).any(is_given) {
                words.extend(add);
            }
        }
        Ok(words)
    };
    let (before, after) = (missing(&host.file.start.before)?, missing(&host.file.start.after)?);
    Ok(Arguments { all: [&before, flags, &after].concat(), added: [before, after].concat() })
}
