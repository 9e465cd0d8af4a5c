//! Points a host at the script. The same additions serve a direct launch and the shim.

use super::{Places, paths};
use crate::base::{Rendered, Vars, merge};
use crate::catalog::Model;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// What was added, and the files that still need planting.
pub struct Pointing {
    pub added: Vec<String>,
    /// To go under the subject's own files of the same path.
    pub files: BTreeMap<String, String>,
}

fn home_vars(places: &Places, env: &BTreeMap<String, String>) -> Vars {
    places.vars().with("home", env.get("HOME").map_or(paths::HOME, String::as_str))
}

/// Where a host that is started with `env` keeps its settings.
pub fn config_dir(model: &Model, places: &Places, env: &BTreeMap<String, String>) -> Rendered<String> {
    let moved = model
        .config_dir_env
        .iter()
        .find_map(|(name, place)| Some((env.get(name).filter(|value| !value.is_empty())?, place)));
    match moved {
        Some((value, place)) => home_vars(places, env).with("value", value).text(place),
        None => home_vars(places, env).text(&model.config_dir),
    }
}

/// Changes `env` so that the host finds the script, wherever `env` keeps the host's settings.
pub fn point_at_script(model: &Model, places: &Places, env: &mut BTreeMap<String, String>) -> Rendered<Pointing> {
    let vars = home_vars(places, env).with("config_dir", config_dir(model, places, env)?);
    let mut added = Vec::new();
    for (name, value) in vars.map(&model.env)? {
        added.push(format!("variable {name}={value}"));
        let own = env.get(&name).filter(|own| own.starts_with('{'));
        let merged = own.and_then(|own| merge::documents(own, &value));
        env.insert(name, merged.unwrap_or(value));
    }
    for (name, value) in vars.map(&model.env_if_absent)? {
        if env.get(&name).is_none_or(String::is_empty) {
            added.push(format!("variable {name}={value}"));
            env.insert(name, value);
        }
    }
    let files = vars.map(&model.files)?;
    added.extend(files.iter().map(|(path, content)| format!("file {path}:\n{content}")));
    Ok(Pointing { added, files })
}

/// Adds what an installed host needs in order to start at all.
pub fn add_runtime(env: &mut BTreeMap<String, String>, variables: &BTreeMap<String, String>, path: &[PathBuf]) {
    env.extend(variables.clone());
    for directory in path {
        env.entry("PATH".to_owned()).and_modify(|path| *path = format!("{}:{path}", directory.display()));
    }
}
