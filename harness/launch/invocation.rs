//! The recommended recipe, rendered with the real paths: arguments, environment and files.

use super::program::Program;
use super::repository::Repository;
use super::request::Recipe;
use super::{Ready, Request, Role, flags, refuse, scratch};
use crate::catalog::Vars;
use crate::digest;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What any host may see of the user's environment. A name that ends in `_` is a prefix.
const VARIABLES: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ TZ TERM \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS GIT_AUTHOR_ GIT_COMMITTER_ DO_NOT_TRACK";
/// Linux allows no longer argument.
const MAX_ARGUMENT: usize = (128 << 10) - 1;
/// In a recipe that adds to the user's files, names that start so are made unique to the launch.
const OWN_NAME: &str = "sandproof-";

/// Where a launch takes place.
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

/// What differs from one turn to the next.
pub struct Turn<'a> {
    pub scratch: &'a Path,
    pub prompt: &'a str,
    pub session: Option<&'a str>,
}

pub struct Invocation {
    pub args: Vec<String>,
    /// The part of `args` that gives the role.
    pub role_args: Vec<String>,
    /// Set on top of the user's allowed variables.
    pub env: BTreeMap<String, String>,
    /// Files in the scratch directory.
    pub files: BTreeMap<String, String>,
    /// Tables for the user's own TOML files.
    pub additions: BTreeMap<String, String>,
    pub prompt_file: PathBuf,
    pub prompt_on_stdin: bool,
    pub removed_flags: Vec<String>,
    pub permissions: String,
}

impl Invocation {
    pub fn render(request: &Request, recipe: &Recipe, place: &Place, program: &Program, turn: &Turn) -> Ready<Self> {
        let (launching, host) = (&recipe.launching, &recipe.host.file);
        let temporary = scratch::temporary(turn.scratch).display().to_string();
        let prompt_file = turn.scratch.join("prompt.txt");
        let mut vars = place.vars.with("scratch", &temporary).with("host_dir", program.host_dir.display().to_string());
        vars.set("prompt_file", prompt_file.display().to_string());
        vars.set(
            "prompt",
            if turn.prompt.starts_with('-') { format!("\n{}", turn.prompt) } else { turn.prompt.to_owned() },
        );
        vars.set("effort", request.effort.clone().unwrap_or_default());
        vars.set("session", turn.session.unwrap_or_default());

        let is_private = |path: &str| Path::new(path).starts_with(&temporary);
        let shares = recipe.file.files.keys().any(|path| vars.path(path).is_ok_and(|path| !is_private(&path)));
        let unique = if shares { format!("{OWN_NAME}{}-", scratch::id(turn.scratch)) } else { OWN_NAME.to_owned() };
        let render = |template: &String| vars.text(&template.replace(OWN_NAME, &unique));
        let role_args = recipe.file.args.iter().flatten().map(render).collect::<Result<Vec<_>, _>>()?;
        let mut env = BTreeMap::from([("TMPDIR".to_owned(), temporary.clone())]);
        for (name, value) in &recipe.file.env {
            env.insert(name.clone(), render(value)?);
        }
        let (mut files, mut additions) = (BTreeMap::new(), BTreeMap::new());
        for (path, content) in &recipe.file.files {
            let path = vars.path(path)?;
            if is_private(&path) { &mut files } else { &mut additions }.insert(path, render(content)?);
        }
        let permissions = digest::of_bytes(format!("{:?}", (&role_args, &env, &files, &additions, vars.get("branch"))));

        let mut options = Vec::new();
        if let Some((flag, model)) = host.model.flags.first().zip(request.model.as_ref()) {
            options.extend([flag.clone(), model.clone()]);
        }
        options.extend(vars.list(if request.effort.is_some() { &launching.effort } else { &[] })?);
        let before = vars.list(&launching.before)?;
        let sorted = flags::sort(&request.flags, &launching.keep, &[&before[..], &options, &role_args].concat());
        let resume = vars.list(if turn.session.is_some() { &host.start.resume } else { &[] })?;
        let args = [before, sorted.kept, options, role_args.clone(), resume, vars.list(&launching.after)?].concat();
        if args.iter().any(|word| word.len() > MAX_ARGUMENT) {
            return refuse(format!(
                "{} takes its prompt as an argument, which holds at most 128 KiB; put the bulk in a file in the target",
                recipe.host.name()
            ));
        }
        if let Some(unpacked) = &program.unpacked {
            env.extend(unpacked.variables(place.env.get("PATH")));
        }
        let prompt_on_stdin = !launching.before.iter().chain(&launching.after).any(|word| word.contains("{{ prompt"));
        let removed_flags = sorted.removed;
        Ok(Self { args, role_args, env, files, additions, prompt_file, prompt_on_stdin, removed_flags, permissions })
    }
}

/// What `--dry-run` shows.
#[derive(Serialize)]
pub struct Preview {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Only the names, as some hold a login.
    pub inherited: Vec<String>,
    pub directories: Vec<PathBuf>,
    pub files: BTreeMap<String, String>,
    pub append_to: BTreeMap<String, String>,
    pub stdin: Option<PathBuf>,
    pub removed_flags: Vec<String>,
    pub notes: Vec<String>,
}
