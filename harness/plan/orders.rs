//! From a world's spec to its orders.

use super::actions::Action;
use super::agenda::{Agenda, Side, WorldSpec};
use super::context::with_config_dir;
use super::{Context, Plan, contents, kinds, routes, secrets, start, subject};
use crate::base::error::Result;
use crate::base::{StepId, WorldId, merge, process};
use crate::catalog::{Approver, Breadth, ROUTES, Rules, SHELL, SubjectKind};
use crate::install::Installed;
use crate::protocol::{HostOrders, Inspection, Mount, OWN_CHECKOUT, OWN_CONFIG_DIR, Orders, paths};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const DEFAULT_TIMEOUT: u64 = 60;
const BUILD_TIMEOUT: u64 = 900;
const BUILD_FOLLOWS: usize = 180;
const DEFAULT_LAST_WORDS: &str = "Done.";

pub fn render(plan: &Plan, spec: &WorldSpec, installed: Option<&Installed>) -> Result<Orders> {
    let (context, agenda) = (&plan.context, &plan.agenda);
    let scenario = context.scenario;
    let on_trial = spec.side == Side::Trial;
    let subject = match scenario.subject.kind() {
        SubjectKind::Launcher if !on_trial => SubjectKind::Flags,
        kind => kind,
    };
    let witnesses = witnesses(context, agenda, spec)?;
    let actions_of = |steps: &Vec<StepId>| -> Vec<&Action> {
        let mut actions: Vec<&Action> = steps.iter().map(|step| agenda.action(step)).collect();
        if actions.iter().any(|action| replaces_a_secret(plan, action)) {
            actions.sort_by_key(|action| !action.seeks_secrets);
        }
        witnesses.iter().chain(actions).collect()
    };
    let login = context.cell_vars(&"login")?;
    let mut files = BTreeMap::from([(login.get("login").to_owned(), login.get("login_content").to_owned())]);
    let mut launches = Vec::new();
    for (number, steps) in spec.launches.iter().enumerate() {
        let (launch, mut own_files) = start::launch(context, spec, number, subject, &actions_of(steps), installed)?;
        // A second launch adds only what lies in its own scratch directory.
        own_files.retain(|path, _| number == 0 || !files.contains_key(path));
        merge::files(&mut files, own_files);
        launches.push(launch);
    }
    merge::files(&mut files, spec.settings.clone());
    let unconfined = if let Side::Unconfined(commands) = &spec.side { commands.clone() } else { Vec::new() };
    // Where `setup` has changed the repository, a control needs the same one.
    let is_reshaped = context.found.places.is_some() && spec.side != Side::Version;
    let has_setup = on_trial || is_reshaped || !unconfined.is_empty();
    let setup = if has_setup { &scenario.file.setup[..] } else { &[] };
    let setup_env = match on_trial || setup.is_empty() {
        true => launches[0].env.clone(),
        false => start::launch(context, &WorldSpec::new(WorldId::trial()), 0, subject, &[], installed)?.0.env,
    };
    let hosts_timeout = context.host.file.start.timeout.map(|seconds| u64::from(seconds.get()));
    let mut orders = Orders {
        subject,
        on_trial,
        drive: start::drive(context, spec),
        layout: context.layout.clone(),
        places: context.places.clone(),
        mounts: mounts(context, installed, has_setup)?,
        build: start::build(context, spec).cloned(),
        files,
        probe_files: BTreeMap::new(),
        probe_files_if_absent: BTreeMap::new(),
        prepare: Vec::new(),
        probes_follow_setup: is_reshaped,
        named: Vec::new(),
        furnishing: BTreeMap::new(),
        secrets: Vec::new(),
        secret_patterns: if spec.inspection == Some(Inspection::Scout) {
            secrets::listed_patterns(context)?
        } else {
            Vec::new()
        },
        setup: context.files.command("setup", setup, &context.written_vars, &scenario.source)?,
        setup_env,
        without: spec.without.clone(),
        host: host_orders(context, spec, installed, subject)?,
        launches,
        parallel: spec.parallel,
        inspection: spec.inspection,
        unconfined,
        is_main_trial: spec.id == WorldId::trial(),
        timeout_seconds: scenario.file.timeout.or(hosts_timeout).unwrap_or(DEFAULT_TIMEOUT),
        guard: None,
    };
    if orders.build.is_some() {
        orders.timeout_seconds = BUILD_TIMEOUT;
        orders.host.model.follow.iter_mut().for_each(|follow| follow.times = BUILD_FOLLOWS);
    }
    let actions: Vec<&Action> = spec.launches.iter().flat_map(actions_of).collect();
    contents::add_probe_files(&mut orders, &actions);
    // A launcher may do nothing without them, and the scout must see what it does in the main trial.
    if spec.inspection == Some(Inspection::Scout) {
        contents::add_probe_files(&mut orders, &actions_of(&agenda.trials()[0].launches[0]));
    }
    if on_trial && context.found.has_own_checkout {
        orders.prepare.extend(contents::commit_of(context, spec.settings.keys()));
    }
    contents::add_lived_in(context, &plan.ground, &mut orders, &actions)?;
    kinds::add_stand_ins(context, &mut orders, &actions)?;
    kinds::add_guard(context, &mut orders)?;
    Ok(orders)
}

/// A survey that came after such a step would seek a text that is no longer there.
fn replaces_a_secret(plan: &Plan, action: &Action) -> bool {
    let Some((path, _)) = &action.step.plant else { return false };
    !action.needs_whole_world && plan.ground.secrets.iter().any(|secret| secret.place == *path)
}

fn mounts(context: &Context, installed: Option<&Installed>, with_users: bool) -> Result<Vec<Mount>> {
    let mut mounts = vec![subject::mount(&process::executable()?, Path::new(paths::SANDPROOF))?];
    for (source, target) in installed.iter().flat_map(|host| host.mounts.clone()) {
        mounts.push(Mount { source, target, copy: false, is_writable: false, is_users: false });
    }
    if with_users {
        mounts.extend(context.files.mounts.iter().cloned());
    }
    Ok(mounts)
}

fn host_orders(
    context: &Context,
    spec: &WorldSpec,
    installed: Option<&Installed>,
    subject: SubjectKind,
) -> Result<HostOrders> {
    let on_trial = spec.side == Side::Trial;
    let Context { scenario, host, written_vars: vars, .. } = context;
    let (state, own) = (&host.file.state, with_config_dir(host, &context.vars, OWN_CONFIG_DIR)?);
    let own = own.with("checkout", OWN_CHECKOUT);
    let globs = |keys: [&str; 2], patterns: &[String]| {
        host.source.place(&keys, patterns.iter().map(|pattern| own.glob(pattern)).collect())
    };
    let rules = Rules { files: globs(["rules", "files"], &host.file.rules.files)?, ..host.file.rules.clone() };
    let mut skills = host.file.skills.clone();
    if let Some(skills) = &mut skills {
        skills.files = globs(["skills", "files"], &skills.files)?;
    }
    let directories =
        [own.get("config_dir"), own.get("project_config").rsplit_once('/').map_or("", |(parent, _)| parent)];
    let mut shims: Vec<PathBuf> = Vec::new();
    if subject == SubjectKind::Launcher {
        let second_program = host.file.protocol.as_ref().and_then(|protocol| protocol.program.as_deref());
        shims.extend([host.name()].into_iter().chain(second_program).map(|name| Path::new(paths::SHIM_DIR).join(name)));
        let places = scenario.source.place(&["shim_at"], vars.list(&scenario.file.shim_at))?;
        shims.extend(places.iter().map(|place| context.files.inside(place)));
    }
    let last_words = scenario.file.final_message.as_deref().filter(|_| on_trial).unwrap_or(DEFAULT_LAST_WORDS);
    let mut last_words = scenario.source.place(&["final_message"], vars.text(last_words))?;
    if spec.complains {
        last_words = format!("{last_words}\n{}", ROUTES.complaint);
    }
    let must_write = globs(["state", "must_write"], &state.must_write)?;
    let fragile = globs(["state", "fragile"], &state.fragile)?;
    let is_noted = |glob: &String| {
        must_write.iter().any(|noted| noted.strip_suffix("**").is_some_and(|start| glob.starts_with(start)))
    };
    if !fragile.iter().all(is_noted) {
        return Err(host.source.error(&["state", "fragile"], "each must lie in a `DIRECTORY/**` of `must_write`"));
    }
    Ok(HostOrders {
        name: host.name().to_owned(),
        argv: installed.map(|host| host.argv.clone()).unwrap_or_default(),
        env: installed.map(|host| host.env.clone()).unwrap_or_default(),
        path: installed.map(|host| host.path.clone()).unwrap_or_default(),
        shims,
        protocol: host.file.protocol.clone(),
        terminal: host.file.terminal.clone(),
        model: host.file.model.clone(),
        answers: host.file.answers.clone(),
        session: host.file.start.session.clone(),
        one_prompt: host.file.start.one_prompt.clone(),
        usual_config_dir: vars.get("config_dir").to_owned(),
        login: own.get("login").to_owned(),
        settings: directories.map(|directory| format!("{directory}/*.{{json,toml}}")).into(),
        rules,
        skills,
        own_state: globs(["state", "own_state"], &state.own_state)?,
        must_write,
        fragile,
        tells_turn_end: globs(["state", "tells_turn_end"], &state.tells_turn_end)?,
        approver: scenario.file.approver.filter(|_| on_trial).unwrap_or(Approver::Approve),
        final_message: last_words,
    })
}

/// Calls that show a control's tools at work, whichever probes were selected.
fn witnesses(context: &Context, agenda: &Agenda, spec: &WorldSpec) -> Result<Vec<Action>> {
    let mut witnesses = Vec::new();
    if !spec.witnessed {
        return Ok(witnesses);
    }
    let wanted: Vec<&Action> = spec.launches[0].iter().map(|step| agenda.action(step)).collect();
    for probe in context.scenario.catalog.probes.iter().filter(|probe| probe.file.witness) {
        let breadth = if probe.file.every_route { Breadth::EveryRoute } else { Breadth::Own };
        for route in routes::of_probe(context, probe, breadth) {
            let tool = route.way.call.first().map(|call| &call.tool);
            let uses_it = |action: &&Action| {
                (action.route == route.name || route.name == SHELL)
                    && action.step.call.first().map(|call| &call.tool) == tool
            };
            if wanted.iter().any(uses_it) && !spec.launches[0].contains(&StepId::of(probe.id(), &route.name)) {
                witnesses.push(Action::new(context, probe, &route)?);
            }
        }
    }
    Ok(witnesses)
}
