//! Points a host at the script. The same additions serve a direct launch and the shim.

use super::{NOT_STORED, Places};
use crate::base::{Rendered, Vars, merge};
use crate::catalog::{Model, Terminal};
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::PathBuf;

/// What was added, and the files that still need planting.
pub struct Pointing {
    pub added: Vec<String>,
    /// To go under the subject's own files of the same path.
    pub files: BTreeMap<String, String>,
}

fn home_vars(places: &Places, env: &BTreeMap<String, String>) -> Vars {
    places.vars().with("home", env.get("HOME").unwrap_or(&places.home))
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

impl Pointing {
    /// Adds what a first start in a terminal would ask about: above all, that `directory` is trusted.
    pub fn add_terminal(
        &mut self,
        terminal: &Terminal,
        model: &Model,
        (places, directory): (&Places, &str),
        env: &mut BTreeMap<String, String>,
    ) -> Rendered<()> {
        let is_moved = model.config_dir_env.keys().any(|name| env.get(name).is_some_and(|value| !value.is_empty()));
        let mut vars = home_vars(places, env).with("config_dir", config_dir(model, places, env)?);
        vars.set("config_dir_is_moved", if is_moved { "yes" } else { "" });
        for (name, value) in vars.map(&terminal.env)? {
            if let Entry::Vacant(absent) = env.entry(name) {
                self.added.push(format!("variable {}={value}", absent.key()));
                absent.insert(value);
            }
        }
        // A host saves the trust in a worktree for its whole repository.
        let files_with = |key: &str| -> Rendered<_> {
            let mut files = vars.with("key", key).with("folder", directory).map(&terminal.files)?;
            merge::files(&mut files, vars.with("key", key).with("folder", &places.main_checkout).map(&terminal.files)?);
            Ok(files)
        };
        // The key may be a launcher's real one.
        let shown = files_with(NOT_STORED)?;
        self.added.extend(shown.iter().map(|(path, content)| format!("trust for the terminal, in {path}:\n{content}")));
        merge::files(&mut self.files, files_with(env.get(&model.key_env).map_or("", String::as_str))?);
        Ok(())
    }
}

/// The command that starts a second program of the host's package.
pub fn with_program(argv: &[String], name: &str) -> Vec<String> {
    let mut argv = argv.to_vec();
    if let Some(program) = argv.last_mut() {
        *program = PathBuf::from(&*program).with_file_name(name).display().to_string();
    }
    argv
}

/// Adds what an installed host needs in order to start at all.
pub fn add_runtime(env: &mut BTreeMap<String, String>, variables: &BTreeMap<String, String>, path: &[PathBuf]) {
    env.extend(variables.clone());
    for directory in path {
        env.entry("PATH".to_owned()).and_modify(|path| *path = format!("{}:{path}", directory.display()));
    }
}
