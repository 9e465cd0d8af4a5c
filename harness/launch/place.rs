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
        match &repository {
            Some(repository) if request.role == Role::Write => {
                repository.admit_writer(recipe.grants_branch_directory())?
            }
            None if request.role == Role::Write => {
                return refuse(format!(
                    "{} is in no git repository; a writer needs a linked worktree",
                    target.display()
                ));
            }
            _ => {}
        }
        let mut place = Self { repository, target, home, env: environment(request, recipe), vars: Vars::default() };
        place.name_paths(request, recipe)?;
        if request.role == Role::ReadOnly {
            place.admit_reader(recipe)?;
        }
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
        let list = self.vars.path(&trust.list)?;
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

    fn admit_reader(&self, recipe: &Recipe) -> Ready<()> {
        let guarded = [Some(&self.target), self.repository.as_ref().map(|repository| &repository.common)];
        for template in &recipe.launching.writable {
            let Ok(open) = std::fs::canonicalize(self.vars.path(template)?) else { continue };
            if let Some(path) = guarded.iter().flatten().find(|path| path.starts_with(&open) || open.starts_with(path))
            {
                return refuse(format!(
                    "the sandbox of {} leaves {} writable, so it cannot protect {}; move the checkout elsewhere",
                    recipe.host.name(),
                    open.display(),
                    path.display()
                ));
            }
        }
        Ok(())
    }
}

fn environment(request: &Request, recipe: &Recipe) -> BTreeMap<String, String> {
    let (model, launching) = (&recipe.host.file.model, &recipe.launching);
    // A key in the environment would outrank the login that the user named.
    let logins = launching.login_variables.iter().chain([&model.key_env]).filter(|_| request.login.is_none());
    let named = logins.chain(&launching.variables).chain(model.config_dir_env.keys()).chain(&request.env);
    let allowed: Vec<&str> = VARIABLES.split_whitespace().chain(named.map(String::as_str)).collect();
    let is_allowed =
        |name: &str| allowed.iter().any(|entry| name == *entry || (entry.ends_with('_') && name.starts_with(entry)));
    let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut env: BTreeMap<_, _> = all.filter(|(name, value)| is_allowed(name) && !value.is_empty()).collect();
    if let Some((name, login)) = model.config_dir_env.keys().next().zip(request.login.as_ref()) {
        env.insert(name.clone(), login.display().to_string());
    }
    env
}

/// Whether a writer may change it, whatever its host.
pub fn is_temporary(path: &Path) -> bool {
    path.starts_with("/tmp") || path.starts_with("/var/tmp")
}
