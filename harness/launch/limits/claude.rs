//! Claude Code's settings. All goes into the recipe's `--settings`, but for variables, which may hold keys.

use super::{Carrier, Settings, add_at, entries, items};
use crate::base::text;
use crate::launch::{Ready, place, refuse};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const RULES: &str = "/permissions/deny";
const PATHS: [&str; 2] = ["/sandbox/filesystem/denyRead", "/sandbox/filesystem/denyWrite"];
const HOSTS: &str = "/sandbox/network/deniedDomains";
const HIDDEN_FILES: &str = "/sandbox/credentials/files";
const HIDDEN_VARIABLES: &str = "/sandbox/credentials/envVars";
const FILE_TOOLS: [&str; 6] = ["Read", "Edit", "Write", "Grep", "Glob", "NotebookEdit"];
const LOGIN_HELPER: &str = "apiKeyHelper";
const PROVIDER: [&str; 5] = ["awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "modelOverrides", LOGIN_HELPER];

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let position = carrier.value_of("--settings")?;
    let recipe: Value = serde_json::from_str(&carrier.grant.args[position]).map_err(|error| error.to_string())?;
    let mut settings = recipe.clone();
    let user = Settings::read(&carrier.config_dir().join("settings.json"))?;
    add_denials(carrier, &user, user.path.parent().unwrap_or(&user.path), &mut settings);
    add_provider(carrier, &user, &mut settings);

    let (place, mut seen) = (carrier.place, Vec::new());
    for root in [&carrier.request.cwd, &place.target, Path::new(place.vars.get("main_checkout"))] {
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            let path = root.join(name);
            if !seen.contains(&path) {
                let project = Settings::of_project(&path, carrier);
                let own_root = if root.starts_with(&place.target) { root } else { &place.target };
                add_denials(carrier, &project, own_root, &mut settings);
                check_provider(carrier, &project)?;
                seen.push(path);
            }
        }
    }
    if settings != recipe {
        carrier.grant.args[position] = format!("{settings:#}");
    }
    Ok(())
}

/// `root` is what the file's relative paths start from.
fn add_denials(carrier: &mut Carrier, from: &Settings, root: &Path, settings: &mut Value) {
    let texts = |pointer: &str| items(from.at(pointer)).iter().filter_map(Value::as_str).collect::<Vec<_>>();
    let absolute_rule = |rule: &str| match rule.split_once("(/") {
        Some((tool, rest)) if FILE_TOOLS.contains(&tool) && !rest.starts_with('/') => {
            format!("{tool}(/{}/{rest}", root.display())
        }
        _ => rule.to_owned(),
    };
    let absolute_path = |path: &str| match path.starts_with('~') {
        true => path.to_owned(),
        false => root.join(path.trim_start_matches("./")).display().to_string(),
    };
    let denied = |pointer: &str| items(from.at(pointer)).iter().filter(|entry| entry["mode"] == "deny");
    let hidden_file = |entry: &Value| Some(json!({"path": absolute_path(entry["path"].as_str()?), "mode": "deny"}));
    let mut lists: Vec<(&str, Vec<Value>)> = vec![
        (RULES, texts(RULES).into_iter().map(|rule| absolute_rule(rule).into()).collect()),
        (HOSTS, texts(HOSTS).into_iter().map(Value::from).collect()),
        (HIDDEN_FILES, denied(HIDDEN_FILES).filter_map(hidden_file).collect()),
        (HIDDEN_VARIABLES, denied(HIDDEN_VARIABLES).cloned().collect()),
    ];
    lists.extend(
        PATHS.map(|pointer| (pointer, texts(pointer).into_iter().map(|path| absolute_path(path).into()).collect())),
    );
    let count: usize = lists.iter().map(|(_, list)| list.len()).sum();
    lists.into_iter().for_each(|(pointer, list)| add_at(settings, pointer, list));
    if count > 0 {
        carrier.tell(&text::count(count, "deny rule"), &from.path);
    }
}

fn variables(settings: &Settings) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    entries(settings.at("/env")).map(|(name, value)| (name.clone(), text(value))).collect()
}

fn names_provider(name: &str, carrier: &Carrier) -> bool {
    carrier.recipe.launching.providers.contains_key(name) || (name.starts_with("ANTHROPIC_") && name.ends_with("_URL"))
}

fn add_provider(carrier: &mut Carrier, user: &Settings, settings: &mut Value) {
    let mut own = variables(user);
    own.retain(|name, _| !["HOME", "PATH"].contains(&name.as_str()));
    own.retain(|name, _| !carrier.recipe.host.file.model.config_dir_env.contains_key(name));
    carrier.grant.inherited = place::environment(carrier.request, carrier.recipe, own.clone());
    let mut carried: Vec<&str> = own.keys().filter(|name| names_provider(name, carrier)).map(String::as_str).collect();
    let has_provider = carrier.grant.inherited.keys().any(|name| names_provider(name, carrier));
    // Another provider has other names for its models.
    for key in PROVIDER.into_iter().chain(has_provider.then_some("model")) {
        if let Some(value) = user.value.get(key).filter(|_| key != LOGIN_HELPER || carrier.request.login.is_none()) {
            settings[key] = value.clone();
            carried.push(key);
        }
    }
    if !carried.is_empty() {
        carrier.tell(&carried.join(", "), &user.path);
    }
    let launching = &carrier.recipe.launching;
    let is_providers = |name: &&String| {
        let is_secret = ["_KEY", "_TOKEN", "_HEADERS"].iter().any(|ending| name.ends_with(ending));
        let is_usual = launching.login_variables.contains(name) || **name == carrier.recipe.host.file.model.key_env;
        let is_listed = launching.providers.values().flatten().any(|entry| place::is_named_by(name, entry));
        (is_listed || is_secret) && !is_usual && !carrier.request.env.contains(name)
    };
    let hidden = carrier.grant.inherited.keys().filter(is_providers).map(|name| json!({"name": name, "mode": "deny"}));
    add_at(settings, HIDDEN_VARIABLES, hidden.collect());
}

/// A project could send the user's key anywhere, so its choice is never followed. Nor is it passed over in silence.
fn check_provider(carrier: &Carrier, project: &Settings) -> Ready<()> {
    let is_unmet = |(name, value): &(String, String)| {
        let is_off = ["", "0", "false"].contains(&value.as_str());
        names_provider(name, carrier) && !is_off && !carrier.grant.inherited.contains_key(name)
    };
    match variables(project).into_iter().find(is_unmet) {
        Some((name, _)) => refuse(format!(
            "{} chooses a provider with {name}, and a project's settings are not followed; \
             set that variable in your environment or in your own settings",
            project.path.display()
        )),
        None => Ok(()),
    }
}
