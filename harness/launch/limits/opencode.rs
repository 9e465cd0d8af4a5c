//! The settings of OpenCode and its forks. The last rule that fits decides, and a recipe's come last, so the denials must follow them.

use super::{Carrier, Settings, entries};
use crate::base::merge::{self, Lists};
use crate::base::text;
use crate::launch::{Ready, refuse};
use regex::Regex;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const PROVIDER: [&str; 5] = ["provider", "model", "small_model", "enabled_providers", "disabled_providers"];

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let (place, config_dir) = (carrier.place, carrier.config_dir().to_owned());
    let file_variable = format!("{}_CONFIG", carrier.recipe.host.name().to_uppercase());
    let inline_variable = format!("{file_variable}_CONTENT");
    let in_home = files_of(carrier, &config_dir, &place.home);
    let paths = in_home.into_iter().chain(std::env::var_os(file_variable).map(PathBuf::from));
    let mut users = paths.map(|path| Settings::read(&path)).collect::<Ready<Vec<_>>>()?;
    let inline = Settings::parse(&std::env::var(&inline_variable).unwrap_or_default(), false);
    let inline = inline.map_err(|cause| format!("${inline_variable}: {cause}; mend it, or unset it"))?;
    users.push(Settings { path: format!("${inline_variable}").into(), value: inline.clone() });
    let in_project = files_of(carrier, &place.target, &place.target);
    let projects: Vec<Settings> = in_project.iter().map(|path| Settings::of_project(path, carrier)).collect();
    check_provider(carrier, &users, &projects)?;

    let recipe = Settings::parse(carrier.grant.env.get(&inline_variable).map_or("{}", String::as_str), false)?;
    let mut settings = recipe.clone();
    let rules = match carrier.value_of("--agent") {
        Ok(position) => &mut settings["agent"][&carrier.grant.args[position]],
        Err(_) => &mut settings,
    };
    for from in users.iter().chain(&projects) {
        let count = add_denials(&from.value["permission"], rules, place.vars.get("home"));
        if count > 0 {
            carrier.tell(&text::count(count, "deny rule"), &from.path);
        }
    }
    if settings != recipe {
        carrier.grant.env.insert(inline_variable.clone(), settings.to_string());
    }
    let reference = Regex::new(r"\{env:([A-Za-z0-9_]+)\}").expect("valid");
    for providers in users.iter().filter_map(|user| user.value.get("provider")) {
        reference.captures_iter(&providers.to_string()).for_each(|found| carrier.pass(&found[1]));
    }
    let provider: Value = entries(&inline)
        .filter(|(key, _)| PROVIDER.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    if entries(&provider).next().is_some() {
        // It may hold a key, so it goes with the variables that are never shown.
        merge::values(&mut settings, provider, Lists::Replace);
        carrier.grant.inherited.insert(inline_variable, settings.to_string());
    }
    Ok(())
}

/// Those in `directory`, then those in the host's hidden directory in `top`.
fn files_of(carrier: &Carrier, directory: &Path, top: &Path) -> Vec<PathBuf> {
    let other_names = carrier.recipe.launching.also_named.iter().map(String::as_str);
    let names: Vec<&str> = other_names.chain([carrier.recipe.host.name()]).collect();
    let hidden = names.iter().map(|name| top.join(format!(".{name}")));
    let mut paths = Vec::new();
    for directory in [directory.to_owned()].into_iter().chain(hidden) {
        for name in &names {
            paths.extend(["json", "jsonc"].map(|ending| directory.join(format!("{name}.{ending}"))));
        }
    }
    paths
}

/// Gives their number. `*` is written first, since it sorts before any path.
fn add_denials(permission: &Value, settings: &mut Value, home: &str) -> usize {
    let mut count = 0;
    for (tool, rule) in entries(permission).filter(|(tool, _)| *tool != "*") {
        let patterns: Vec<&String> =
            entries(rule).filter(|(_, action)| *action == "deny").map(|(pattern, _)| pattern).collect();
        if rule != "deny" && patterns.is_empty() {
            continue;
        }
        count += patterns.len().max(1);
        let is_closed = settings["permission"]["*"] == "deny";
        let own = &mut settings["permission"][tool];
        if rule == "deny" || own == "deny" || (own.is_null() && is_closed) {
            *own = "deny".into();
            continue;
        }
        if own.is_string() {
            *own = json!({"*": own.take()});
        }
        patterns.iter().for_each(|pattern| own[pattern.replace("$HOME", home)] = "deny".into());
    }
    count
}

fn check_provider(carrier: &Carrier, users: &[Settings], projects: &[Settings]) -> Ready<()> {
    let provider = |settings: &Settings| Some(settings.value["model"].as_str()?.split('/').next()?.to_owned());
    let chosen = projects.iter().rev().find_map(|project| Some((provider(project)?, &project.path)));
    let has_model = carrier.request.model.is_some()
        || carrier.request.flags.iter().any(|flag| flag == "-m" || flag.starts_with("--model"));
    match chosen {
        Some((name, path)) if !has_model && users.iter().rev().find_map(provider).as_ref() != Some(&name) => {
            refuse(format!(
                "{} chooses the provider {name}, and a project's settings are not followed; give --model",
                path.display()
            ))
        }
        _ => Ok(()),
    }
}
