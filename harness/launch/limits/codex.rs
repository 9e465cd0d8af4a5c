//! Codex's settings and rules. Settings go into `-c` flags, but for tokens, which go into variables.

use super::{Carrier, Settings, entries, items};
use crate::base::merge::{self, Lists};
use crate::base::{files, text};
use crate::launch::Ready;
use regex::Regex;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

const PROVIDER: [&str; 4] = ["model_provider", "oss_provider", "openai_base_url", "chatgpt_base_url"];
const WITHOUT_RULES: &str = "--ignore-rules";
/// Rules are programs. With their calls renamed to these, only those that forbid are left.
const ONLY_FORBIDDING: &str = r#"def forbidding_prefix_rule(pattern, decision = "allow", justification = "Your own rule.", **examples):
    if decision == "forbidden":
        prefix_rule(pattern = pattern, decision = decision, justification = justification)

def forbidding_network_rule(*words, **named):
    pass

"#;

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let mut user = Settings::read(&carrier.config_dir().join("config.toml"))?;
    if let Some(name) = user.value["profile"].as_str().map(str::to_owned) {
        let own_file = Settings::read(&carrier.config_dir().join(format!("{name}.config.toml")))?.value;
        for profile in [user.value["profiles"][&name].clone(), own_file].into_iter().filter(Value::is_object) {
            merge::values(&mut user.value, profile, Lists::Replace);
        }
    }
    add_provider(carrier, &user)?;
    add_denied_paths(carrier, &user)?;
    add_forbidden_commands(carrier);
    Ok(())
}

fn as_toml(value: &Value) -> Ready<String> {
    Ok(toml::Value::try_from(value).map_err(|error| error.to_string())?.to_string())
}

/// Before the recipe's own, after which a subcommand may come.
fn set(carrier: &mut Carrier, key: &str, value: &Value) -> Ready<()> {
    carrier.grant.args.splice(..0, ["-c".to_owned(), format!("{key}={}", as_toml(value)?)]);
    Ok(())
}

fn add_provider(carrier: &mut Carrier, user: &Settings) -> Ready<()> {
    let mut keys: Vec<&str> = PROVIDER.into_iter().filter(|key| user.value.get(key).is_some()).collect();
    let mut hidden = items(user.at("/shell_environment_policy/exclude")).to_vec();
    if !keys.is_empty() {
        keys.extend(user.value.get("model").map(|_| "model"));
        keys.iter().try_for_each(|key| set(carrier, key, &user.value[key]))?;
        carrier.tell(&keys.join(", "), &user.path);
    }
    let name = user.value["model_provider"].as_str().unwrap_or_default();
    if let Some(provider) = user.value["model_providers"].get(name).and_then(Value::as_object) {
        let provider = Value::from(without_secrets(carrier, provider.clone()));
        let variables = entries(&provider["env_http_headers"]).map(|(_, name)| name).chain([&provider["env_key"]]);
        for variable in variables.filter_map(Value::as_str) {
            carrier.pass(variable);
            hidden.push(variable.into());
        }
        set(carrier, "model_providers", &json!({ name: provider }))?;
    }
    if name.contains("bedrock") {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter(|name| name.starts_with("AWS_")).for_each(|name| carrier.pass(&name));
        hidden.push("AWS_*".into());
    }
    if hidden.is_empty() { Ok(()) } else { set(carrier, "shell_environment_policy.exclude", &hidden.into()) }
}

/// Every user of the machine can read a command line.
fn without_secrets(carrier: &mut Carrier, mut provider: Map<String, Value>) -> Map<String, Value> {
    let mut count = 0;
    let mut variable_for = |secret: &Value| {
        count += 1;
        let name = format!("SANDPROOF_PROVIDER_TOKEN_{count}");
        carrier.grant.inherited.insert(name.clone(), secret.as_str().unwrap_or_default().to_owned());
        Value::from(name)
    };
    if let Some(token) = provider.remove("experimental_bearer_token") {
        provider.entry("env_key").or_insert_with(|| variable_for(&token));
    }
    let headers = provider.remove("http_headers").unwrap_or_default();
    for (header, value) in entries(&headers) {
        let by_variable = provider.entry("env_http_headers").or_insert(json!({}));
        merge::values(by_variable, json!({ header: variable_for(value) }), Lists::Replace);
    }
    provider
}

/// The entries that deny, also those below a name such as `:workspace_roots`.
fn denying(paths: &Value) -> Map<String, Value> {
    let denies = |(path, access): (&String, &Value)| match access {
        Value::Object(_) => {
            Some(denying(access)).filter(|inner| !inner.is_empty()).map(|inner| (path.clone(), inner.into()))
        }
        // A profile that starts from `:root` denied opens what it needs, and only its denials are taken.
        _ if path.starts_with(':') || path == "/" => None,
        _ => (access == "deny" || access == "none").then(|| (path.clone(), access.clone())),
    };
    entries(paths).filter_map(denies).collect()
}

fn add_denied_paths(carrier: &mut Carrier, user: &Settings) -> Ready<()> {
    let profile = |name: &Value| user.value["permissions"].get(name.as_str()?);
    let chain = std::iter::successors(profile(&user.value["default_permissions"]), |own| profile(&own["extends"]));
    let mut denied = json!({});
    chain.take(16).for_each(|own| merge::values(&mut denied, denying(&own["filesystem"]).into(), Lists::Replace));
    let count = entries(&denied).count();
    if count == 0 {
        return Ok(());
    }
    let is_paths = |word: &&mut String| word.starts_with("permissions.") && word.contains(".filesystem=");
    let word = carrier.grant.args.iter_mut().find(is_paths).ok_or("the recipe has no profile".to_owned())?;
    let (key, table) = word.split_once('=').expect("it was found by that");
    let mut paths = Settings::parse(&format!("paths={table}"), true)?["paths"].take();
    merge::values(&mut paths, denied, Lists::Replace);
    *word = format!("{key}={}", as_toml(&paths)?);
    carrier.tell(&text::count(count, "denied path"), &user.path);
    Ok(())
}

/// Behind the wall the user's rule files are shown without what they allow.
fn add_forbidden_commands(carrier: &mut Carrier) {
    let directories = [carrier.config_dir().join("rules"), carrier.place.target.join(".codex/rules")];
    let rule_files = |directory: &PathBuf| -> Vec<(PathBuf, String)> {
        let paths = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "rules"));
        paths.filter_map(|path| Some((path.clone(), files::read(&path)?))).collect()
    };
    let mut forbidding: Vec<(PathBuf, String)> = directories.iter().flat_map(rule_files).collect();
    forbidding.retain(|(_, text)| text.contains("forbidden"));
    forbidding.sort();
    if forbidding.is_empty() {
        return;
    }
    for (path, _) in rule_files(&directories[0]) {
        carrier.grant.shown.insert(path.display().to_string(), None);
    }
    let call = Regex::new(r"(?-u)\b(prefix_rule|network_rule)\b").expect("valid");
    for (number, (path, text)) in forbidding.iter().enumerate() {
        let rules = call.replace_all(text.trim_start_matches('\u{feff}'), "forbidding_$1");
        let shown = directories[0].join(format!("sandproof-{number}.rules")).display().to_string();
        carrier.grant.shown.insert(shown, Some(format!("{ONLY_FORBIDDING}{rules}")));
        carrier.tell("the rules that forbid", path);
    }
    carrier.grant.args.retain(|word| word != WITHOUT_RULES);
}
