//! `--dry-run`: what a launch would start, and where it could write.

use super::invocation::{Invocation, Turn};
use super::place::Place;
use super::program::Program;
use super::request::Recipe;
use super::wall::HostState;
use super::{Ready, Request, Role, prompt, scratch};
use crate::base::error::{Error, Result};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Preview {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Only the names, as some hold a login.
    pub inherited: Vec<String>,
    pub directories: Vec<PathBuf>,
    /// All that the wall leaves open.
    pub writable: Vec<PathBuf>,
    pub files: BTreeMap<String, String>,
    pub append_to: BTreeMap<String, String>,
    pub stdin: Option<PathBuf>,
    pub removed_flags: Vec<String>,
    pub notes: Vec<String>,
}

/// Starts nothing, and writes nothing.
pub fn preview(request: &Request, prompt_file: Option<&Path>) -> Result<Preview> {
    let recipe = Recipe::of(request)?;
    let task = prompt_file.map_or(Ok("PROMPT".to_owned()), prompt::read)?;
    describe(request, &recipe, &task).map_err(|refusal| Error::unable(refusal.cause))
}

fn describe(request: &Request, recipe: &Recipe, task: &str) -> Ready<Preview> {
    let place = Place::of(request, recipe)?;
    let mut notes = recipe.remarks();
    let program = Program::find(recipe, &place).unwrap_or_else(|absent| {
        notes.push(format!("{}; /HOST_DIR stands for its package's directory", absent.cause));
        Program { file: request.host.clone().into(), host_dir: "/HOST_DIR".into(), unpacked: None }
    });
    let prompt = prompt::compose(task, request.role, recipe.has_shell(), request.report);
    let turn = Turn { scratch: &scratch::example(), prompt: &prompt, session: None };
    let Invocation { args, grant, temporary, prompt_file, prompt_on_stdin, removed_flags, .. } =
        Invocation::render(request, recipe, &place, &program, &turn)?;
    let mut files = grant.files;
    files.extend(grant.shown.into_iter().filter_map(|(path, content)| Some((path, content?))));
    files.insert(prompt_file.display().to_string(), prompt.clone());
    let state = HostState::of(&recipe.launching.wall, &place.vars)?;
    let own = [temporary.clone()].into_iter().chain((request.role == Role::Write).then_some(place.target));
    Ok(Preview {
        argv: [program.file.display().to_string()].into_iter().chain(args).collect(),
        cwd: request.cwd.clone(),
        env: grant.env,
        inherited: grant.inherited.into_keys().collect(),
        directories: vec![temporary],
        writable: own.chain(state.kept).chain(state.logins).collect(),
        files,
        append_to: grant.additions,
        stdin: prompt_on_stdin.then_some(prompt_file),
        removed_flags,
        notes: [notes, grant.notes].concat(),
    })
}
