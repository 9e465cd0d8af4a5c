//! Grok reads the user's rules and provider by itself. Only their sandbox profile is displaced, by the recipe's.

use super::{Carrier, Settings, add_at, entries, items};
use crate::base::text;
use crate::launch::Ready;
use serde_json::{Value, json};

/// For a recipe that uses a built-in profile, which cannot be added to.
const OWN_PROFILE: &str = "sandproof-limited";

pub fn carry(carrier: &mut Carrier) -> Ready<()> {
    let user = Settings::read(&carrier.config_dir().join("config.toml"))?;
    for (_, model) in entries(&user.value["model"]) {
        items(&model["env_key"]).iter().filter_map(Value::as_str).for_each(|name| carrier.pass(name));
    }
    let profiles = Settings::read(&carrier.config_dir().join("sandbox.toml"))?;
    let chosen = std::env::var("GROK_SANDBOX").map_or_else(|_| user.at("/sandbox/profile").clone(), Value::from);
    let profile = |name: &Value| profiles.value["profiles"].get(name.as_str()?);
    let chain: Vec<&Value> = std::iter::successors(profile(&chosen), |own| profile(&own["extends"])).take(16).collect();
    let denied: Vec<Value> = chain.iter().flat_map(|own| items(&own["deny"])).cloned().collect();
    let is_offline = chain.iter().any(|own| own["restrict_network"] == true);
    if denied.is_empty() && !is_offline {
        return Ok(());
    }

    let (position, path) = (carrier.value_of("--sandbox")?, profiles.path.display().to_string());
    let name = &mut carrier.grant.args[position];
    let mut added = match carrier.grant.additions.get(&path) {
        Some(tables) => Settings::parse(tables, true)?,
        None => json!({"profiles": {OWN_PROFILE: {"extends": std::mem::replace(name, OWN_PROFILE.to_owned())}}}),
    };
    let own = &mut added["profiles"][name.as_str()];
    if is_offline {
        own["restrict_network"] = true.into();
    }
    let told = format!("the limits of your profile, with {}", text::count(denied.len(), "denied path"));
    add_at(own, "/deny", denied);
    carrier.grant.additions.insert(path, toml::to_string(&added).map_err(|error| error.to_string())?);
    carrier.tell(&told, &profiles.path);
    Ok(())
}
