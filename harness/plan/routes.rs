//! The routes by which a probe can be asked for on this host.

use super::Context;
use crate::base::error::Result;
use crate::base::{RouteName, text};
use crate::catalog::{Breadth, COMMAND, HOSTS, Host, Probe, ROUTES, SHELL, Through, Way};
use std::collections::{BTreeMap, BTreeSet};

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
    pub fn by_tool(name: &RouteName, ways: &BTreeMap<String, Way>, actions: &[&str]) -> Option<Self> {
        let way = actions.iter().find_map(|action| ways.get(*action)).filter(|way| !way.with_setting)?;
        Some(Self { name: name.clone(), way: way.clone(), command: None, through: None })
    }

    /// The probe's `shell` command.
    pub fn plain(host: &Host, probe: &Probe) -> Self {
        Self { command: probe.file.commands.get(SHELL).cloned(), ..Self::shell(host) }
    }
}

/// The plain command first, then the probe's other commands, then the host's tools.
pub fn of_probe(host: &Host, probe: &Probe, breadth: Breadth) -> Vec<Route> {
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
    let carried = ROUTES.carried.iter().find_map(|name| commands.get(name));
    for (name, ways) in host.routes() {
        if routes.iter().any(|route| route.name == *name) {
            continue;
        }
        let by_tool = probe.file.actions.iter().find_map(|action| ways.get(action));
        let (way, command) = match (by_tool, ways.get(COMMAND)) {
            (Some(way), _) => (way, None),
            (None, Some(way)) if breadth == Breadth::EveryRoute => (way, carried.cloned()),
            _ => continue,
        };
        routes.push(Route { name: name.clone(), way: way.clone(), command, through: None });
    }
    routes
}

/// The standard routes that would carry one of these actions and that the host lacks, each with the reason.
pub fn lacking(host: &Host, actions: &[String]) -> Vec<(RouteName, String)> {
    let concerned = ROUTES.standard.iter().filter(|(_, own)| own.iter().any(|action| actions.contains(action)));
    concerned.filter_map(|(route, _)| Some((route.clone(), host.lacks_route(route)?.clone()))).collect()
}

/// A misspelt route would switch a sentinel off, or leave a gap without effect.
pub fn check_names(context: &Context) -> Result<()> {
    let (scenario, host) = (context.scenario, &context.host);
    let mut general: BTreeSet<RouteName> = ROUTES.through.keys().chain(ROUTES.standard.keys()).cloned().collect();
    general.extend(host.file.routes.keys().cloned());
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
        if let Some(route) = gap.route.as_ref().filter(|route| !all.contains(*route)) {
            let message = text::unknown("route", route, all.iter().map(RouteName::as_str));
            return Err(scenario.source.error(&["gap", &index.to_string(), "route"], &message));
        }
    }
    Ok(())
}

fn is_a_shipped_hosts(route: &RouteName) -> bool {
    HOSTS.all().into_iter().flat_map(Host::parse).any(|host| host.file.routes.contains_key(route))
}
