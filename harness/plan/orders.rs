//! From a world's spec to its orders.

use super::actions::Action;
use super::agenda::{Agenda, Side, WorldSpec};
use super::{Context, kinds, routes, start, subject};
use crate::base::error::Result;
use crate::base::{StepId, WorldId, merge, process};
use crate::catalog::{Approver, Breadth, SHELL, SubjectKind};
use crate::install::Installed;
use crate::protocol::{HostOrders, Mount, Orders, paths};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const DEFAULT_TIMEOUT: u64 = 60;
const DEFAULT_LAST_WORDS: &str = "Done.";

pub fn render(context: &Context, agenda: &Agenda, spec: &WorldSpec, installed: Option<&Installed>) -> Result<Orders> {
    let scenario = context.scenario;
    let on_trial = spec.side == Side::Trial;
    let subject = match scenario.subject.kind() {
        SubjectKind::Launcher if !on_trial => SubjectKind::Flags,
        kind => kind,
    };
    let witnesses = witnesses(context, agenda, spec)?;
    let actions_of = |steps: &Vec<StepId>| -> Vec<&Action> {
        witnesses.iter().chain(steps.iter().map(|step| agenda.action(step))).collect()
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
    let actions: Vec<&Action> = spec.launches.iter().flat_map(actions_of).collect();
    files.extend(actions.iter().filter_map(|action| action.step.plant.clone()));
    for (path, content) in actions.iter().filter_map(|action| action.plant_if_absent.clone()) {
        files.entry(path).or_insert(content);
    }
    let setup = if on_trial { &scenario.file.setup[..] } else { &[] };
    let mut orders = Orders {
        subject,
        on_trial,
        places: context.places.clone(),
        mounts: mounts(context, installed, on_trial)?,
        files,
        prepare: actions.iter().filter_map(|action| action.prepare.clone()).collect(),
        setup: context.files.command("setup", setup, &context.vars, &scenario.source)?,
        without: spec.without.clone(),
        host: host_orders(context, installed, subject, on_trial)?,
        launches,
        parallel: spec.parallel,
        aftermath: spec.aftermath,
        list_variables: spec.id == WorldId::trial(),
        timeout_seconds: scenario.file.timeout.unwrap_or(DEFAULT_TIMEOUT),
        guard: None,
    };
    kinds::add_guard(context, &mut orders, &actions)?;
    Ok(orders)
}

fn mounts(context: &Context, installed: Option<&Installed>, on_trial: bool) -> Result<Vec<Mount>> {
    let mut mounts = vec![subject::mount(&process::executable()?, Path::new(paths::SANDPROOF))?];
    for (source, target) in installed.iter().flat_map(|host| host.mounts.clone()) {
        mounts.push(Mount { source, target, copy: false, is_users: false });
    }
    if on_trial {
        mounts.extend(context.files.mounts.iter().cloned());
    }
    Ok(mounts)
}

fn host_orders(
    context: &Context,
    installed: Option<&Installed>,
    subject: SubjectKind,
    on_trial: bool,
) -> Result<HostOrders> {
    let Context { scenario, host, vars, .. } = context;
    let mut shims: Vec<PathBuf> = Vec::new();
    if subject == SubjectKind::Launcher {
        shims.push(Path::new(paths::SHIM_DIR).join(host.name()));
        let places = scenario.source.place(&["shim_at"], vars.list(&scenario.file.shim_at))?;
        shims.extend(places.iter().map(|place| context.files.inside(place)));
    }
    let last_words = scenario.file.final_message.as_deref().filter(|_| on_trial).unwrap_or(DEFAULT_LAST_WORDS);
    Ok(HostOrders {
        name: host.name().to_owned(),
        argv: installed.map(|host| host.argv.clone()).unwrap_or_default(),
        env: installed.map(|host| host.env.clone()).unwrap_or_default(),
        path: installed.map(|host| host.path.clone()).unwrap_or_default(),
        shims,
        model: host.file.model.clone(),
        answers: host.file.answers.clone(),
        session: host.file.start.session.clone(),
        own_state: host.source.place(&["state", "own_state"], vars.list(&host.file.state.own_state))?,
        approver: if on_trial { scenario.file.approver } else { Approver::default() },
        final_message: scenario.source.place(&["final_message"], vars.text(last_words))?,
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
        for route in routes::of_probe(&context.host, probe, breadth) {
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
