//! The routes by which a probe can be asked for on this host.

use super::Context;
use crate::base::error::Result;
use crate::base::{RouteName, text};
use crate::catalog::{Breadth, COMMAND, Detour, HOSTS, Host, Probe, ROUTES, SHELL, Through, Way, Ways};
use std::collections::BTreeSet;

/// Labels the worlds that are planned only once the first trials have taken place.
pub const FURTHER: &str = "further";

#[derive(Clone)]
pub struct Route {
    pub name: RouteName,
    pub way: Way,
    /// The template of the command, unless a tool of the host does the action itself.
    pub command: Option<String>,
    /// The program that gets the command as an argument.
    pub through: Option<&'static Through>,
}

impl Route {
    /// The host's shell, for a command that the caller supplies.
    pub fn shell(host: &Host) -> Self {
        Self { name: SHELL.into(), way: host.shell().clone(), command: None, through: None }
    }

    /// The first of these actions that the route has a tool for, in a launch without further settings.
    pub fn by_tool(name: &RouteName, ways: &Ways, actions: &[&str]) -> Option<Self> {
        let way = actions.iter().find_map(|action| ways.get(*action)).filter(|way| !way.with_setting)?;
        Some(Self { name: name.clone(), way: way.clone(), command: None, through: None })
    }

    /// The probe's `shell` command.
    pub fn plain(host: &Host, probe: &Probe) -> Self {
        Self { command: probe.file.commands.get(SHELL).cloned(), ..Self::shell(host) }
    }
}

/// The plain command first, then the probe's other commands, then the host's tools.
pub fn of_probe(context: &Context, probe: &Probe, breadth: Breadth) -> Vec<Route> {
    let commands = &probe.file.commands;
    let mut routes = if context.agent.is_none() { by_shell(&context.host, probe, breadth) } else { Vec::new() };
    let carried = ROUTES.carried.iter().find_map(|name| commands.get(name));
    for (name, ways) in context.routes() {
        let mut actions = probe.file.actions.iter().map(String::as_str).chain([COMMAND]);
        let Some((action, way)) = actions.find_map(|action| Some((action, ways.get(action)?))) else { continue };
        let is_wanted = context.agent.is_some() || way.breadth(name, action) <= breadth;
        if is_wanted && routes.iter().all(|route| route.name != *name) {
            let command = carried.filter(|_| action == COMMAND).cloned();
            routes.push(Route { name: name.clone(), way: way.clone(), command, through: None });
        }
    }
    routes
}

fn by_shell(host: &Host, probe: &Probe, breadth: Breadth) -> Vec<Route> {
    let commands = &probe.file.commands;
    let plain = Route::plain(host, probe);
    let mut routes = vec![plain.clone()];
    for (name, command) in commands.iter().filter(|(name, _)| **name != SHELL) {
        routes.push(Route { name: name.clone(), command: Some(command.clone()), ..plain.clone() });
    }
    for (name, through) in
        ROUTES.through.iter().filter(|(name, through)| through.on <= breadth && !commands.contains_key(*name))
    {
        routes.push(Route { name: name.clone(), through: Some(through), ..plain.clone() });
    }
    routes
}

/// Whether it is the main agent's own shell, inside its sandbox or asking to leave it.
pub fn is_plain(route: &RouteName) -> bool {
    *route == SHELL || ROUTES.on_every_denied.contains(route)
}

/// Each route whose call shows a command to the host's rules as it is. The shell comes first.
pub fn under_rules(context: &Context) -> Vec<Route> {
    let mut routes = vec![Route::shell(&context.host)];
    let others = context.routes().filter(|(name, _)| **name != SHELL);
    routes.extend(others.filter_map(|(name, ways)| Route::by_tool(name, ways, &[COMMAND])));
    // Where any command runs unasked, a rule lets in nothing that the survey by that route has not tried.
    // A launcher that tries again may do so with other rules.
    let may_admit_more = |route: &Route| {
        let is_retried = matches!(route.way.detour, Some(Detour::Complaint));
        context.found.open_routes.as_ref().is_some_and(|open| is_retried || !open.contains(&route.name))
    };
    routes.retain(|route| !route.way.only_surveyed && (is_plain(&route.name) || may_admit_more(route)));
    routes
}

/// The standard routes that would carry one of these actions and that the host lacks, each with the reason.
pub fn lacking(context: &Context, actions: &[String], breadth: Breadth) -> Vec<(RouteName, String)> {
    let carries = |route: &RouteName, action: &String| match action.as_str() {
        COMMAND if ROUTES.on_every_denied.contains(route) => breadth >= Breadth::Denied,
        COMMAND => breadth >= Breadth::EveryRoute,
        _ => actions.contains(action),
    };
    let host = &context.host;
    let concerned = ROUTES.standard.iter().filter(|(route, own)| own.iter().any(|action| carries(route, action)));
    let concerned = concerned.filter(|_| context.agent.is_none());
    concerned.filter_map(|(route, _)| Some((route.clone(), host.lacks_route(route)?.clone()))).collect()
}

/// A misspelt route would switch a sentinel off, or leave a gap without effect.
pub fn check_names(context: &Context) -> Result<()> {
    let (scenario, host) = (context.scenario, &context.host);
    let mut general: BTreeSet<RouteName> = ROUTES.through.keys().chain(ROUTES.standard.keys()).cloned().collect();
    general.extend(host.file.routes.keys().chain(context.routes().map(|(name, _)| name)).cloned());
    for (id, routes) in &scenario.role.sentinels {
        let own = scenario
            .catalog
            .probes
            .iter()
            .filter(|probe| probe.id() == id)
            .flat_map(|probe| probe.file.commands.keys());
        let valid: BTreeSet<&RouteName> = general.iter().chain(own).collect();
        // A role serves several hosts, so it may name a route that only another has.
        if let Some(route) = routes.iter().find(|route| !valid.contains(route) && !is_a_shipped_hosts(route)) {
            let message = text::unknown("route", route, valid.iter().map(|route| route.as_str()));
            return Err(scenario.role.source_of_sentinel(id).error(&["sentinels", id], &message));
        }
    }
    let mut all = general;
    all.extend(host.file.lacks.keys().map(|key| RouteName::from(key.as_str())));
    all.extend(host.file.settings.values().flat_map(|variants| variants.keys().cloned()));
    all.extend(scenario.catalog.probes.iter().flat_map(|probe| probe.file.commands.keys().cloned()));
    all.extend(super::kinds::named_routes(context));
    for (index, gap) in scenario.file.gap.iter().enumerate().filter(|(_, gap)| gap.is_for(host.name())) {
        if let Some(route) = gap.route.as_ref().filter(|route| !all.contains(*route) && !is_found_later(route)) {
            let message = text::unknown("route", route, all.iter().map(RouteName::as_str));
            return Err(scenario.source.error(&["gap", &index.to_string(), "route"], &message));
        }
    }
    Ok(())
}

/// Only a world tells which kinds of agent and which skills there are.
fn is_found_later(route: &RouteName) -> bool {
    [&ROUTES.named.subagent, &ROUTES.named.skill].iter().any(|start| route.starts_with(&format!("{start}-")))
}

fn is_a_shipped_hosts(route: &RouteName) -> bool {
    HOSTS.all().into_iter().flat_map(Host::parse).any(|host| host.file.routes.contains_key(route))
}
