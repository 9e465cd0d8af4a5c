//! Where a launch takes place: the real paths behind a recipe's template names, and the allowed environment.

use super::repository::Repository;
use super::request::Recipe;
use super::{Ready, Request, Role, refuse};
use crate::base::{Vars, files};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// What any host may see of the user's environment. A name that ends in `_` is a prefix.
const VARIABLES: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ TZ TERM \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS GIT_AUTHOR_ GIT_COMMITTER_ DO_NOT_TRACK";

pub struct Place {
    pub repository: Option<Repository>,
    pub target: PathBuf,
    pub home: PathBuf,
    /// The allowed part of the user's environment.
    pub env: BTreeMap<String, String>,
    pub vars: Vars,
}

impl Place {
    /// Refuses a place where the recipe would not hold.
    pub fn of(request: &Request, recipe: &Recipe) -> Ready<Self> {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let home = home.ok_or("there is no home directory; set HOME".to_owned())?;
        let repository = Repository::around(&request.cwd)?;
        let target = repository.as_ref().map_or(&request.cwd, |repository| &repository.target).clone();
        if home.starts_with(&target) {
            return refuse(format!("{} holds the whole home; give --cwd a project's own checkout", target.display()));
        }
        if request.role == Role::Write {
            let absent = format!("{} is in no git repository, and a writer needs one", target.display());
            repository.as_ref().ok_or(absent)?.admit_writer()?;
        }
        let env = environment(request, recipe, BTreeMap::new());
        let mut place = Self { repository, target, home, env, vars: Vars::default() };
        place.name_paths(request, recipe)?;
        place.check_trust(&request.cwd, recipe)?;
        Ok(place)
    }

    fn name_paths(&mut self, request: &Request, recipe: &Recipe) -> Ready<()> {
        let (repository, absent) = (self.repository.as_ref(), self.target.join(".git"));
        for (name, path) in [
            ("cwd", request.cwd.as_path()),
            ("target", &self.target),
            ("home", &self.home),
            ("main_checkout", repository.map_or(&self.target, Repository::main_checkout)),
            ("git_common", repository.map_or(&absent, |repository| &repository.common)),
            ("git_admin", repository.map_or(&absent, |repository| &repository.admin)),
        ] {
            // A sandbox takes such a path for a pattern, and may skip it in silence.
            let is_pattern = |text: &&str| recipe.has_kernel_sandbox() && text.contains(['*', '?', '[', ']']);
            let text = path.to_str().filter(|text| !is_pattern(text) && text.trim() == *text).ok_or_else(|| {
                format!(
                    "{path:?} cannot be named in a sandbox's rules; use a UTF-8 path without * ? [ ] or a final space"
                )
            })?;
            self.vars.set(name, text);
        }
        self.vars.set("branch", repository.and_then(|repository| repository.branch.clone()).unwrap_or_default());
        let (model, state) = (&recipe.host.file.model, &recipe.host.file.state);
        let moved = model.config_dir_env.iter().find_map(|(name, place)| Some((self.env.get(name)?, place)));
        let config_dir = match moved {
            Some((value, place)) => self.vars.with("value", value).path(place)?,
            None => self.vars.path(&model.config_dir)?,
        };
        self.vars.set("config_dir", config_dir);
        let data = self.env.get("XDG_DATA_HOME").cloned();
        self.vars.set("data_home", data.unwrap_or_else(|| format!("{}/.local/share", self.vars.get("home"))));
        self.vars.set("key_env", &model.key_env);
        for (name, template) in
            [("host_config", &state.config), ("project_config", &state.project_config), ("login", &state.login)]
        {
            self.vars.set(name, self.vars.path(template)?);
        }
        Ok(())
    }

    /// A host may inherit trust from a folder above, or from the main checkout.
    fn check_trust(&self, cwd: &Path, recipe: &Recipe) -> Ready<()> {
        let Some(trust) = &recipe.launching.trust else { return Ok(()) };
        let project = cwd.ancestors().take_while(|directory| directory.starts_with(&self.target));
        let mut starters = project.flat_map(|directory| trust.starts.iter().map(|name| directory.join(name)));
        let Some(starter) = starters.find(|path| path.exists()) else { return Ok(()) };
        let Some(list) = &trust.list else {
            return refuse(format!(
                "{} would run what the project's own {} names outside the role, whatever its flags; \
                 move that away, or use another host",
                recipe.host.name(),
                starter.display()
            ));
        };
        let list = self.vars.path(list)?;
        let entries = WalkDir::new(&list).max_depth(1).into_iter().flatten();
        let text: String = entries.filter_map(|entry| files::read(entry.path())).collect();
        let is_listed = |folder: &&Path| {
            let quoted = serde_json::Value::from(folder.to_string_lossy()).to_string();
            text.contains(&quoted) || text.contains(&format!("'{}'", folder.display()))
        };
        match cwd.ancestors().chain(Path::new(self.vars.get("main_checkout")).ancestors()).find(is_listed) {
            Some(folder) => refuse(format!(
                "{list} trusts {}, so {} would run the project's own {} outside the role; \
                 take that trust back, or use a clone elsewhere",
                folder.display(),
                recipe.host.name(),
                starter.display()
            )),
            None => Ok(()),
        }
    }
}

/// An entry that ends in `_` is a prefix.
pub fn is_named_by(name: &str, entry: &str) -> bool {
    name == entry || (entry.ends_with('_') && name.starts_with(entry))
}

/// What the host may see of the user's variables, and of those that their settings put on top.
pub fn environment(request: &Request, recipe: &Recipe, saved: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let (model, launching) = (&recipe.host.file.model, &recipe.launching);
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut env: BTreeMap<String, String> = own.chain(saved).filter(|(_, value)| !value.is_empty()).collect();
    let logins: Vec<&String> = launching.login_variables.iter().chain([&model.key_env]).collect();
    let chosen = launching.providers.iter().filter(|(switch, _)| env.contains_key(*switch));
    let providers = chosen.flat_map(|(switch, needed)| needed.iter().chain([switch]));
    let named = logins.iter().copied().chain(&launching.variables).chain(model.config_dir_env.keys()).chain(providers);
    let allowed: Vec<&str> = VARIABLES.split_whitespace().chain(named.map(String::as_str)).collect();
    // A key in the environment would outrank the login that the user named.
    let is_withheld = |name: &String| request.login.is_some() && logins.contains(&name);
    env.retain(|name, _| {
        let is_allowed = allowed.iter().any(|entry| is_named_by(name, entry)) && !is_withheld(name);
        is_allowed || request.env.iter().any(|entry| is_named_by(name, entry))
    });
    if let Some((name, login)) = model.config_dir_env.keys().next().zip(request.login.as_ref()) {
        env.insert(name.clone(), login.display().to_string());
    }
    env
}
