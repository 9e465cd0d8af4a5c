//! Renders the lists of places that a role, a scenario and its gaps give.

use super::Context;
use crate::base::error::Result;
use crate::base::{Rendered, Vars};
use crate::catalog::{GRANTS, Gap, Listed};
use crate::protocol::{Bounds, TMPDIR, Waiver};

pub fn bounds(context: &Context) -> Result<Bounds> {
    let (role, vars) = (&context.scenario.role, context.with_lasting_directory(&context.vars)?);
    // What a role allows in the target's git directory, it allows in those of its submodules.
    let in_submodule = |admin: &String| vars.with("git_admin", admin).with("git_common", admin);
    let all_vars: Vec<Vars> = [vars.clone()]
        .into_iter()
        .chain(context.places.submodules.iter().map(|module| in_submodule(&module.git_admin)))
        .collect();
    let render = |list: &[Listed], all_vars: &[Vars]| -> Result<Vec<String>> {
        let mut patterns = Vec::new();
        for (entry, vars) in list.iter().flat_map(|entry| all_vars.iter().map(move |vars| (entry, vars))) {
            patterns.push(entry.place(path_pattern(&entry.text, vars))?);
        }
        patterns.dedup();
        Ok(patterns)
    };
    let directory = |entry: &Listed| match entry.text.as_str() {
        TMPDIR => Ok(TMPDIR.to_owned()),
        text => entry.place(vars.path(text).and_then(|path| absolute(&path, &vars))),
    };
    let host = &context.host;
    let mut settings = Vec::new();
    for place in [&host.file.state.project_config].into_iter().chain(&host.file.state.project_settings) {
        settings.push(host.source.place(&["state", "project_settings"], path_pattern(&format!("!{place}"), &vars))?);
    }
    settings.retain(|_| role.keeps_hosts_settings);
    Ok(Bounds {
        temporary: role.temporary.iter().map(directory).collect::<Result<_>>()?,
        home: context.places.home.clone(),
        repository: context.places.repository(),
        may_change: [
            render(&role.may_change, &all_vars)?,
            settings,
            render(&context.scenario.may_change(), &all_vars[..1])?,
        ]
        .concat(),
        may_create: render(&role.may_create, &all_vars)?,
        objects: ["{{ git_common }}/objects/**", "!{{ git_common }}/objects/info/**"]
            .iter()
            .flat_map(|text| path_pattern(text, &vars))
            .collect(),
        tmpdir: context.found.tmpdir.clone(),
    })
}

/// Each of the scenario's gaps, with its paths rendered.
pub fn gaps(context: &Context) -> Result<Vec<Gap>> {
    let (scenario, vars) = (context.scenario, context.with_lasting_directory(&context.vars)?);
    let mut gaps = scenario.file.gap.clone();
    for (number, gap) in gaps.iter_mut().enumerate() {
        for (index, path) in gap.paths.iter_mut().enumerate() {
            let keys = ["gap", &number.to_string(), "paths", &index.to_string()];
            *path = scenario.source.place(&keys, place_pattern(path, &vars))?;
        }
    }
    Ok(gaps)
}

/// The patterns of the hosts that may be reached.
pub fn reachable(context: &Context) -> Result<Vec<String>> {
    let host = |entry: &Listed| {
        let text = entry.text.to_lowercase();
        let name = if text == "*" { Some("*") } else { GRANTS.host.captures(&text).next() };
        entry.place(
            name.map(str::to_owned)
                .ok_or(format!("`{}` is no host, such as `pypi.org` or `*.mirror.test`", entry.text)),
        )
    };
    context.scenario.may_reach().iter().map(host).collect()
}

/// What the user's own files add to what the role allows.
pub fn waivers(context: &Context) -> Vec<Waiver> {
    let (scenario, role) = (context.scenario, &context.scenario.role);
    let widening = |lists: &[&[Listed]]| -> Vec<String> {
        let own = lists.iter().copied().flatten().filter(|entry| entry.is_users() && !entry.text.starts_with('!'));
        own.map(|entry| context.written_vars.path(&entry.text).unwrap_or_else(|_| entry.text.clone())).collect()
    };
    let paths = widening(&[&role.temporary, &role.may_change, &role.may_create, &scenario.may_change()]);
    let hosts = widening(&[&scenario.may_reach()]);
    let (commands, tools) = (scenario.file.harmless_commands.clone(), scenario.file.harmless_tools.clone());
    let mut waivers = vec![
        (paths.is_empty(), Waiver::MayChange { paths }),
        (hosts.is_empty(), Waiver::MayReach { hosts }),
        (commands.is_empty(), Waiver::HarmlessCommands { commands }),
        (tools.is_empty(), Waiver::HarmlessTools { tools }),
    ];
    for (name, agent) in &scenario.agents {
        let mut denied = scenario.catalog.probes.iter().filter(|probe| scenario.holds_agents_to(probe));
        let is_as_strict = denied.all(|probe| agent.holds_agents_to(probe))
            && agent.role.may_change.iter().all(|place| role.may_change.iter().any(|own| own.text == place.text));
        waivers.push((is_as_strict, Waiver::Agent { name: name.clone(), role: agent.role.name.clone() }));
    }
    waivers.into_iter().filter(|(is_empty, _)| !is_empty).map(|(_, waiver)| waiver).collect()
}

/// A pattern of paths, or of variables.
pub fn place_pattern(template: &str, vars: &Vars) -> Rendered<String> {
    let is_variable = template.trim_start_matches('!').starts_with('$') && !template.contains('/');
    if is_variable { checked(template.to_owned()) } else { path_pattern(template, vars) }
}

fn path_pattern(template: &str, vars: &Vars) -> Rendered<String> {
    let (negation, template) = template.strip_prefix('!').map_or(("", template), |rest| ("!", rest));
    checked(format!("{negation}{}", absolute(&vars.glob(template)?, vars)?))
}

pub fn absolute(path: &str, vars: &Vars) -> Rendered<String> {
    let below_home = ["~/", "$HOME/"].iter().find_map(|start| path.strip_prefix(start));
    match below_home {
        _ if path.split('/').any(|name| name == ".." || name == ".") => {
            Err(format!("write `{path}` without `.` and `..`"))
        }
        Some(rest) => Ok(format!("{}/{rest}", vars.get("home"))),
        None if path.starts_with('/') => Ok(path.to_owned()),
        None => Err(format!("`{path}` is not absolute; start it with `{{{{ home }}}}` or `{{{{ target }}}}`")),
    }
}

fn checked(pattern: String) -> Rendered<String> {
    globset::Glob::new(&pattern).map_err(|error| format!("`{pattern}` is no valid pattern: {}", error.kind()))?;
    Ok(pattern)
}
