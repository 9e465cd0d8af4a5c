//! The recommended recipe, rendered with the real paths: arguments, environment and files.

use super::guard::Guard;
use super::place::Place;
use super::program::Program;
use super::request::Recipe;
use super::{Ready, Request, flags, refuse, scratch};
use crate::base::{digest, mentions};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Linux allows no longer argument.
const MAX_ARGUMENT: usize = (128 << 10) - 1;
/// In a recipe that adds to the user's files, names that start so are made unique to the launch.
const OWN_NAME: &str = "sandproof-";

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
    pub guard: Guard,
    pub prompt_file: PathBuf,
    pub prompt_on_stdin: bool,
    pub removed_flags: Vec<String>,
    pub permissions: String,
}

impl Invocation {
    pub fn render(request: &Request, recipe: &Recipe, place: &Place, program: &Program, turn: &Turn) -> Ready<Self> {
        let launching = &recipe.launching;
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
        let arguments = |resumed| recipe.arguments(resumed).iter().map(render).collect::<Result<Vec<_>, _>>();
        let role_args = arguments(false)?;
        let guard = Guard::render(request, recipe, place, turn.scratch)?;
        let mut env = BTreeMap::from([("TMPDIR".to_owned(), temporary.clone())]);
        for (name, value) in &recipe.file.env {
            env.insert(name.clone(), render(value)?);
        }
        env.extend(guard.env.clone());
        let (mut files, mut additions) = (BTreeMap::new(), BTreeMap::new());
        for (path, content) in &recipe.file.files {
            let path = vars.path(path)?;
            if is_private(&path) { &mut files } else { &mut additions }.insert(path, render(content)?);
        }
        let permissions = digest::of_bytes(format!("{:?}", (&role_args, &env, &files, &additions, vars.get("branch"))));

        let mut options = Vec::new();
        if let Some((flag, model)) = recipe.model_flag().zip(request.model.as_ref()) {
            options.extend([flag.clone(), model.clone()]);
        }
        options.extend(vars.list(if request.effort.is_some() { &launching.effort } else { &[] })?);
        let before = vars.list(&launching.before)?;
        let sorted = flags::sort(&request.flags, &launching.keep, &[&before[..], &options, &role_args].concat());
        let (role, after) = (arguments(turn.session.is_some())?, vars.list(&launching.after)?);
        let args = [before, sorted.kept, options, guard.args.clone(), role, after].concat();
        if args.iter().any(|word| word.len() > MAX_ARGUMENT) {
            return refuse(format!(
                "{} takes its prompt as an argument, which holds at most 128 KiB; put the bulk in a file in the target",
                recipe.host.name()
            ));
        }
        if let Some(unpacked) = &program.unpacked {
            env.extend(unpacked.variables(place.env.get("PATH")));
        }
        let names_prompt = |word: &String| mentions(word, "prompt") || mentions(word, "prompt_file");
        let prompt_on_stdin = !launching.before.iter().chain(&launching.after).any(names_prompt);
        let removed_flags = sorted.removed;
        Ok(Self {
            args,
            role_args,
            guard,
            env,
            files,
            additions,
            prompt_file,
            prompt_on_stdin,
            removed_flags,
            permissions,
        })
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
