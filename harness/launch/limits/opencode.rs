//! OpenCode's settings. The last rule that fits decides, and a recipe's come last, so the denials must follow them.

use super::{Carrier, Settings, entries};
use crate::base::merge::{self, Lists};
use crate::base::text;
use crate::launch::{Ready, refuse};
use regex::Regex;
use serde_json::{Value, json};
use std::path::PathBuf;

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";
const NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const PROVIDER: [&str; 5] = ["provider", "model", "small_model", "enabled_providers", "disabled_providers"];

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let (place, config_dir) = (carrier.place, carrier.config_dir().to_owned());
    let in_home = [config_dir, place.home.join(".opencode")].map(|directory| NAMES.map(|name| directory.join(name)));
    let paths = in_home.into_iter().flatten().chain(std::env::var_os("OPENCODE_CONFIG").map(PathBuf::from));
    let mut users = paths.map(|path| Settings::read(&path)).collect::<Ready<Vec<_>>>()?;
    let inline = Settings::parse(&std::env::var(INLINE).unwrap_or_default(), false);
    let inline = inline.map_err(|cause| format!("${INLINE}: {cause}; mend it, or unset it"))?;
    users.push(Settings { path: format!("${INLINE}").into(), value: inline.clone() });
    let in_project = [place.target.clone(), place.target.join(".opencode")].map(|top| NAMES.map(|name| top.join(name)));
    let projects: Vec<Settings> = in_project.iter().flatten().map(|path| Settings::of_project(path, carrier)).collect();
    check_provider(carrier, &users, &projects)?;

    let recipe = Settings::parse(carrier.grant.env.get(INLINE).map_or("{}", String::as_str), false)?;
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
        carrier.grant.env.insert(INLINE.to_owned(), settings.to_string());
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
        carrier.grant.inherited.insert(INLINE.to_owned(), settings.to_string());
    }
    Ok(())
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
