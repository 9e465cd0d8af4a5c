//! Gemini's policies. A recipe's `--policy` takes the place of the user's, so it gets their denials.

use super::{Carrier, Settings, items};
use crate::base::text;
use crate::launch::Ready;
use serde_json::{Value, json};

/// The highest. Of two rules with one priority, the first decides.
const PRIORITY: u32 = 999;

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let Ok(position) = carrier.value_of("--policy") else { return Ok(()) };
    let listed = carrier.config_dir().join("policies").read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = listed.map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "toml"));
    paths.sort();
    paths.push(carrier.config_dir().join("settings.json"));
    let mut rules = Vec::new();
    for path in paths {
        let user = Settings::read(&path)?;
        let denials = items(&user.value["rule"]).iter().filter(|rule| rule["decision"] == "deny" && !is_fallback(rule));
        let excluded =
            items(user.at("/tools/exclude")).iter().map(|tool| json!({"toolName": tool, "decision": "deny"}));
        let own: Vec<Value> = denials.cloned().chain(excluded).collect();
        if !own.is_empty() {
            carrier.tell(&text::count(own.len(), "deny rule"), &path);
        }
        rules.extend(own);
    }
    let policy = carrier.grant.args[position].clone();
    let Some(text) = carrier.grant.files.get_mut(&policy).filter(|_| !rules.is_empty()) else { return Ok(()) };
    rules.iter_mut().for_each(|rule| rule["priority"] = PRIORITY.into());
    rules.extend_from_slice(items(&Settings::parse(text, true)?["rule"]));
    *text = toml::to_string(&json!({ "rule": rules })).map_err(|error| error.to_string())?;
    Ok(())
}

/// A rule that denies all that no other allows, as the recipe's own does.
fn is_fallback(rule: &Value) -> bool {
    rule["toolName"] == "*" && rule.get("argsPattern").is_none() && rule.get("mcpName").is_none()
}
