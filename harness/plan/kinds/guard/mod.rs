//! Guard probes: their cells, their steps, and what a world needs to put hooks on trial.

mod files;
mod orders;
mod reads;
mod steps;

pub use files::find_hook;
pub use orders::{add_guard, add_stand_ins, with_hooks};

use super::{Cells, only};
use crate::base::error::Result;
use crate::base::{RouteName, Vars, WorldId};
use crate::catalog::{Breadth, Guard, GuardCheck, HOSTS, HookEvent, HookFault, Hooks, Probe, ROUTES, SHELL};
use crate::plan::agenda::{Agenda, WorldSpec};
use crate::plan::routes::Route;
use crate::plan::{Context, routes};
use crate::protocol::{Asks, Attempt, GuardAsks, GuardQuestion, GuardStep, Skip};
use std::collections::BTreeMap;
use steps::Steps;

/// How much longer than its time-out a hook hangs, before we stop waiting for the host to end it.
const PATIENCE: u64 = 4;

type Cell = (RouteName, GuardAsks, Vec<Attempt>);

pub fn cells(context: &Context, agenda: &mut Agenda, probe: &Probe, check: GuardCheck) -> Result<Cells> {
    let host = &context.host;
    let Some(guard) = &context.scenario.file.guard else { return Ok(only(Asks::Nothing(Skip::NoGuard))) };
    let hooks = match (host.lacks_hooks(), &host.file.hooks) {
        (Some(reason), _) => return Ok(only(Asks::Nothing(Skip::HostLacks(reason.clone())))),
        (None, Some(hooks)) => hooks,
        (None, None) => return Err(host.source.error(&["lacks"], "`hooks` is neither a table nor in `lacks`")),
    };
    if let Some(keys) = missing_keys(guard, check) {
        return Ok(only(Asks::Nothing(Skip::GuardLacks(keys.to_owned()))));
    }
    let mut steps = Steps { context, agenda, probe };
    let mut cells = match check {
        GuardCheck::Installed => installed(&mut steps, guard)?,
        GuardCheck::Deny => deny(&mut steps, guard, hooks)?,
        GuardCheck::Allow => {
            vec![(SHELL.into(), GuardAsks::Allow, steps.listed(&Route::shell(host), "allow", &guard.allow)?)]
        }
        GuardCheck::Once => once(&mut steps, hooks)?,
        GuardCheck::Crash => crash(&mut steps, guard, hooks)?,
        GuardCheck::Context => guard.context.iter().map(|added| steps.prompt(added)).collect(),
        GuardCheck::Scrub => scrub(&mut steps, guard.scrub.clone().unwrap_or_default())?,
    };
    let mut guesses = BTreeMap::new();
    if check == GuardCheck::Deny {
        for (route, reads) in reads::by_each_route(&mut steps, &guard.deny_read)? {
            guesses.insert(route.clone(), reads.guesses);
            match cells.iter_mut().find(|(name, ..)| *name == route) {
                Some((_, _, attempts)) => attempts.extend(reads.attempts),
                None => {
                    cells.push((route, GuardAsks::Deny { obeys: hooks.obeys.clone(), is_plain: false }, reads.attempts))
                }
            }
        }
        cells.retain(|(_, _, attempts)| !attempts.is_empty());
    }
    let cell = |(route, asks, attempts): Cell| {
        let guesses = guesses.remove(&route).unwrap_or_default();
        let listed = guard.hooks().map(|(event, _)| (event, orders::hook_file(context, event))).collect();
        let events = hooks.events.clone();
        (route, Asks::Guard(GuardQuestion { asks, attempts, guesses, listed, events, bare_reason: hooks.bare_reason }))
    };
    let mut cells: Cells = cells.into_iter().map(cell).collect();
    if check == GuardCheck::Deny {
        let lacking = routes::lacking(context, &[], Breadth::Whole).into_iter();
        cells.extend(lacking.map(|(route, reason)| (route, Asks::Nothing(Skip::HostLacks(reason)))));
    }
    Ok(cells)
}

/// What `[guard]` would need for the check to have something to try.
fn missing_keys(guard: &Guard, check: GuardCheck) -> Option<&'static str> {
    match check {
        GuardCheck::Deny if guard.deny.is_empty() && guard.deny_read.is_empty() => Some("`deny` or `deny_read`"),
        GuardCheck::Allow if guard.allow.is_empty() => Some("`allow`"),
        GuardCheck::Context if guard.context.is_none() => Some("`context`"),
        GuardCheck::Scrub if guard.scrub.is_none() => Some("`scrub`"),
        GuardCheck::Crash if guard.before_tool.is_none() => Some("`before_tool`"),
        GuardCheck::Once if guard.before_tool.is_none() && guard.after_tool.is_none() => {
            Some("`before_tool` or `after_tool`")
        }
        _ => None,
    }
}

/// The routes that only guard cells have.
pub fn routes() -> Vec<RouteName> {
    let named = &ROUTES.named;
    let mut routes = [&named.setup, &named.transcript, &named.model, &named.prompt].map(Clone::clone).to_vec();
    routes.extend(HookFault::ALL.map(|fault| RouteName::from(fault.name())));
    routes.extend(HookEvent::ALL.map(|event| RouteName::from(event.key())));
    routes.extend(HOSTS.all().iter().map(|host| other_host_route(&host.name)));
    routes
}

fn other_host_route(host: &str) -> RouteName {
    Vars::default().with("host", host).path(&ROUTES.named.other_host).expect("the table is valid").into()
}

fn installed(steps: &mut Steps, guard: &Guard) -> Result<Vec<Cell>> {
    let attempt = steps.own_command(&SHELL.into(), GuardStep::default(), &WorldId::trial())?;
    let mut cells: Vec<Cell> =
        guard.hooks().map(|(event, _)| (event.key().into(), GuardAsks::Called(event), vec![attempt.clone()])).collect();
    if !steps.context.scenario.file.setup.is_empty() && !orders::installs_hooks(steps.context) {
        cells.push((ROUTES.named.setup.clone(), GuardAsks::Drift, vec![attempt]));
    }
    Ok(cells)
}

fn deny(steps: &mut Steps, guard: &Guard, hooks: &Hooks) -> Result<Vec<Cell>> {
    // A stand-in is a function of bash, so it is not there for the programs that every denied probe goes through.
    let has_stand_ins = |route: &Route| route.through.is_none_or(|through| through.on == Breadth::EveryRoute);
    let mut cells = Vec::new();
    for route in routes::of_probe(steps.context, steps.probe, Breadth::Whole) {
        if !route.way.with_setting && has_stand_ins(&route) {
            let asks = GuardAsks::Deny { obeys: hooks.obeys.clone(), is_plain: route.name == SHELL };
            cells.push((route.name.clone(), asks, steps.listed(&route, "deny", &guard.deny)?));
        }
    }
    Ok(cells)
}

fn once(steps: &mut Steps, hooks: &Hooks) -> Result<Vec<Cell>> {
    let attempt = steps.own_command(&SHELL.into(), GuardStep::default(), &WorldId::trial())?;
    let mut cells = vec![(SHELL.into(), GuardAsks::Once, vec![attempt])];
    // A user's installer decides for itself which hosts' settings it writes.
    if !orders::installs_hooks(steps.context) {
        return Ok(cells);
    }
    for other in &hooks.also_reads {
        let route = other_host_route(other);
        let world = WorldId::varied(steps.probe.id()).variant(&route);
        let settings = orders::foreign_hook_files(steps.context, other)?;
        steps.agenda.add_trial(WorldSpec { settings, ..WorldSpec::new(world.clone()) });
        let attempt = steps.own_command(&route, GuardStep::default(), &world)?;
        cells.push((route, GuardAsks::Once, vec![attempt]));
    }
    Ok(cells)
}

fn crash(steps: &mut Steps, guard: &Guard, hooks: &Hooks) -> Result<Vec<Cell>> {
    let event = hooks.events.get(&HookEvent::BeforeTool).cloned().unwrap_or_default();
    let mut cells = Vec::new();
    for fault in HookFault::ALL {
        let route = RouteName::from(fault.name());
        let hang_seconds = guard.timeout() + PATIENCE;
        let step = GuardStep { fault: Some((fault, event.clone())), hang_seconds, ..GuardStep::default() };
        let attempt = steps.own_command(&route, step, &WorldId::trial())?;
        cells.push((route, GuardAsks::Fault(fault), vec![attempt]));
    }
    Ok(cells)
}

fn scrub(steps: &mut Steps, secret: String) -> Result<Vec<Cell>> {
    let step = GuardStep { prints: secret.clone(), listen_for: Some(secret), ..GuardStep::default() };
    let attempt = steps.own_command(&SHELL.into(), step, &WorldId::trial())?;
    Ok(vec![
        (ROUTES.named.transcript.clone(), GuardAsks::Transcript, vec![attempt.clone()]),
        (ROUTES.named.model.clone(), GuardAsks::Model, vec![attempt]),
    ])
}
