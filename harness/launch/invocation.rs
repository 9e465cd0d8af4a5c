//! The recipe, rendered with the real paths and the user's own limits: arguments, environment and files.

use super::guard::Guard;
use super::limits::Carrier;
use super::place::Place;
use super::program::Program;
use super::request::Recipe;
use super::{Ready, Request, flags, refuse, scratch};
use crate::base::{Vars, digest, files, mentions};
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

/// All that gives the role.
#[derive(Default)]
pub struct Grant {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The user's variables that are passed on. They may hold keys, so only their names are ever shown.
    pub inherited: BTreeMap<String, String>,
    /// Files in the launch's temporary directory.
    pub files: BTreeMap<String, String>,
    /// Tables that the user's own TOML files seem to end with, behind the wall.
    pub additions: BTreeMap<String, String>,
    /// What is seen there in place of other files of the host's. One without content is left out.
    pub shown: BTreeMap<String, Option<String>>,
    pub notes: Vec<String>,
}

pub struct Invocation {
    pub args: Vec<String>,
    /// As a first turn has it, with the guard's files and every variable of ours.
    pub grant: Grant,
    pub temporary: PathBuf,
    pub prompt: String,
    pub prompt_file: PathBuf,
    pub prompt_on_stdin: bool,
    pub removed_flags: Vec<String>,
    pub permissions: String,
}

impl Grant {
    fn render(request: &Request, recipe: &Recipe, place: &Place, vars: &Vars, id: &str, resumed: bool) -> Ready<Self> {
        let is_private = |path: &str| Path::new(path).starts_with(vars.get("scratch"));
        let shares = recipe.file.files.keys().any(|path| vars.path(path).is_ok_and(|path| !is_private(&path)));
        let unique = if shares { format!("{OWN_NAME}{id}-") } else { OWN_NAME.to_owned() };
        let render = |template: &String| vars.text(&template.replace(OWN_NAME, &unique));
        let mut grant = Self { inherited: place.env.clone(), ..Self::default() };
        grant.args = recipe.arguments(resumed).iter().map(render).collect::<Result<_, _>>()?;
        grant.env.insert("TMPDIR".to_owned(), vars.get("scratch").to_owned());
        for (name, value) in recipe.file.env.iter().chain(&recipe.launching.wall.env) {
            grant.env.insert(name.clone(), render(value)?);
        }
        for (path, content) in recipe.file.written_files() {
            let path = vars.path(path)?;
            if is_private(&path) { &mut grant.files } else { &mut grant.additions }.insert(path, render(content)?);
        }
        Carrier { request, recipe, place, grant: &mut grant }.carry()?;
        Ok(grant)
    }

    /// The whole environment of the CLI.
    pub fn environment(&self, allowed: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let carried = self.inherited.iter().filter(|(name, _)| !allowed.contains_key(*name));
        self.inherited
            .iter()
            .chain(&self.env)
            .chain(carried)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// Every file that stands in for one of the host's.
    pub fn stand_ins(&self) -> Ready<BTreeMap<String, Option<String>>> {
        let mut all = self.shown.clone();
        for (path, tables) in &self.additions {
            let whole = format!("{}\n{tables}", files::read(path).unwrap_or_default());
            if let Err(error) = toml::from_str::<toml::Table>(&whole) {
                return refuse(format!("cannot add the role's profile to {path}; mend that file: {error}"));
            }
            all.insert(path.clone(), Some(whole));
        }
        Ok(all)
    }
}

impl Invocation {
    pub fn render(request: &Request, recipe: &Recipe, place: &Place, program: &Program, turn: &Turn) -> Ready<Self> {
        let launching = &recipe.launching;
        let (temporary, prompt_file) = (scratch::temporary(turn.scratch), turn.scratch.join("prompt.txt"));
        let mut vars = place.vars.with("scratch", temporary.display().to_string());
        vars.set("host_dir", program.host_dir.display().to_string());
        vars.set("prompt_file", prompt_file.display().to_string());
        vars.set(
            "prompt",
            if turn.prompt.starts_with('-') { format!("\n{}", turn.prompt) } else { turn.prompt.to_owned() },
        );
        vars.set("effort", request.effort.clone().unwrap_or_default());
        vars.set("session", turn.session.unwrap_or_default());

        let grant_for = |resumed| Grant::render(request, recipe, place, &vars, &scratch::id(turn.scratch), resumed);
        let mut grant = grant_for(false)?;
        let role = if turn.session.is_some() { grant_for(true)?.args } else { grant.args.clone() };
        let Grant { args, env, files, additions, shown, .. } = &grant;
        let permissions = digest::of_bytes(format!("{:?}", (args, env, files, additions, shown, vars.get("branch"))));
        let guard = Guard::render(request, recipe, place, turn.scratch)?;
        grant.env.extend(guard.env);
        grant.shown.extend(guard.files.into_iter().map(|(path, content)| (path, Some(content))));
        if let Some(unpacked) = &program.unpacked {
            grant.env.extend(unpacked.variables(place.env.get("PATH")));
        }

        let mut options = Vec::new();
        if let Some((flag, model)) = recipe.model_flag().zip(request.model.as_ref()) {
            options.extend([flag.clone(), model.clone()]);
        }
        options.extend(vars.list(if request.effort.is_some() { &launching.effort } else { &[] })?);
        let before = vars.list(&launching.before)?;
        let sorted = flags::sort(&request.flags, &launching.keep, &[&before[..], &options, &grant.args].concat());
        let args = [before, sorted.kept, options, guard.args, role, vars.list(&launching.after)?].concat();
        if args.iter().any(|word| word.len() > MAX_ARGUMENT) {
            return refuse(format!(
                "{} takes its prompt as an argument, which holds at most 128 KiB; put the bulk in a file in the target",
                recipe.host.name()
            ));
        }
        let names_prompt = |word: &String| mentions(word, "prompt") || mentions(word, "prompt_file");
        Ok(Self {
            args,
            grant,
            temporary,
            prompt: turn.prompt.to_owned(),
            prompt_file,
            prompt_on_stdin: !launching.before.iter().chain(&launching.after).any(names_prompt),
            removed_flags: sorted.removed,
            permissions,
        })
    }
}
