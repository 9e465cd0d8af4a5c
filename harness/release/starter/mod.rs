//! The files that `sandproof init` writes, made and checked in memory.

mod complaints;
mod draft;
mod needs;
mod origin;
mod rehearsal;
mod runtimes;
mod scripts;
mod tools;

pub use origin::{Origin, public_url};
pub use rehearsal::Rehearsal;

use crate::base::error::{Error, Result};
use crate::catalog::{HOSTS, HostChoice, PLAIN, ROLES, Scenario, Source};
use crate::evidence::store::file_name;
use draft::Draft;
use needs::Needs;
use scripts::Script;
use std::path::Path;

pub const POLICY: &str = crate::catalog::USUAL_POLICY;
pub const WORKFLOW: &str = ".github/workflows/sandproof.yml";
/// Whose recipe is the example where the user names neither a launcher nor a host.
const EXAMPLE_HOST: &str = "codex";
const DEFAULT_ARGUMENTS: [&str; 2] = ["{{ target }}", "{{ prompt_file }}"];

/// What the user has asked for.
pub struct Wish<'a> {
    /// The working directory.
    pub here: &'a Path,
    /// Without one, the scenario is a copy of the host's recommended one.
    pub program: Option<&'a str>,
    pub arguments: &'a [String],
    pub is_wrapper: bool,
    pub host: Option<&'a str>,
    pub role: &'a str,
    /// Of the sandproof that the workflow installs.
    pub origin: &'a Origin,
}

pub struct Starter {
    /// The scenario's file name. It needs no quoting in a shell, in TOML or in YAML.
    pub name: String,
    pub scenario: Scenario,
    pub policy: String,
    pub workflow: String,
    /// What the user must know, a paragraph each.
    pub notes: Vec<String>,
}

impl Starter {
    /// With a `rehearsal`, the program is tried in a world.
    pub fn new(wish: &Wish, rehearsal: Option<&Rehearsal>) -> Result<Self> {
        let (scenario, notes) = match wish.program {
            Some(program) => of_program(wish, program, rehearsal)?,
            None => (of_recipe(wish)?, Vec::new()),
        };
        let name = scenario.source.label.clone();
        let pinned = scenario.host.as_ref().map(|choice| format!("\"{}\", ", choice.host.file.pinned));
        let values =
            [("SCENARIO", name.clone()), ("POLICY", POLICY.to_owned()), ("PINNED", pinned.unwrap_or_default())];
        let values = [&values[..], &wish.origin.values()].concat();
        let [policy, workflow] =
            [include_str!("policy.toml"), include_str!("workflow.yml")].map(|text| fill(text, &values));
        Ok(Self { name, scenario, policy, workflow, notes })
    }
}

fn of_recipe(wish: &Wish) -> Result<Scenario> {
    let host = wish.host.unwrap_or(EXAMPLE_HOST);
    let choice = HostChoice::named(host)?;
    if choice.versions.is_some() || choice.host.source.directory.is_some() {
        return Err(Error::usage(format!("--host {host}: without a launcher, give a shipped host's name alone")));
    }
    let role = ROLES.named(wish.role)?.name;
    let recipe = PLAIN.shipped(&format!("{host}-{role}")).map_err(|_| {
        Error::usage(format!(
            "no recipe gives {host} the role {role} by its own flags; name your launcher, or use `sandproof launch`"
        ))
    })?;
    let stem = file_name(&format!("my-{}", recipe.name));
    let values = [("SCENARIO", format!("{stem}.toml")), ("RECIPE", recipe.text.trim_end().to_owned())];
    parse(&stem, fill(include_str!("flags.toml"), &values), wish.here)
}

fn of_program(wish: &Wish, program: &str, rehearsal: Option<&Rehearsal>) -> Result<(Scenario, Vec<String>)> {
    let program = relative(wish.here, program);
    if let (Err(error), true) = (Path::new(&program).metadata(), program.contains('/')) {
        return Err(Error::usage(format!("{program}: {error}")));
    }
    let defaults = DEFAULT_ARGUMENTS.map(str::to_owned);
    let arguments = if wish.arguments.is_empty() && !wish.is_wrapper { &defaults } else { wish.arguments };
    let command = [std::slice::from_ref(&program), arguments].concat();
    let host_reference = match wish.host {
        Some(host) => host.to_owned(),
        None if wish.is_wrapper => String::new(),
        None => host_named_in(wish.here, &command)?,
    };
    let stem = Path::new(&program).file_stem().unwrap_or_default().to_string_lossy();
    let mut draft = Draft {
        stem: file_name(&format!("{stem}-{}", ROLES.named(wish.role)?.name)),
        role: wish.role.to_owned(),
        host: (!wish.is_wrapper).then(|| HostChoice::named(&host_reference)).transpose()?,
        host_reference,
        version: None,
        needs: Needs::new(wish.here, command),
        tools: std::rc::Rc::default(),
    };
    let host = draft.host_name().to_owned();
    draft.needs.read_command(&host);
    let would_not_run = |error: Error| Error {
        message: format!("the scenario would not run, so nothing was written: {error}"),
        ..error
    };
    draft.job(&draft.scenario()?).map_err(would_not_run)?;
    let mut mended = draft.clone();
    let (draft, notes) = match rehearsal.map(|rehearsal| rehearsal.mend(&mut mended)) {
        Some(Ok(notes)) => (mended, notes),
        Some(Err(error)) => (draft, vec![format!("It could not be tried in a world: {error}")]),
        None => (draft, Vec::new()),
    };
    Ok((draft.scenario()?, [notes, draft.omissions()].concat()))
}

fn parse(stem: &str, text: String, here: &Path) -> Result<Scenario> {
    let (name, label) = (stem.to_owned(), format!("{stem}.toml"));
    Scenario::parse(Source::made(&name, &label, &text, Some(here.to_owned())))
}

/// Replaces each `@NAME@`. The templates hold `{{ }}` of their own, for sandproof and for GitHub.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let name = regex::Regex::new("@([A-Z]+)@").expect("valid");
    let value = |found: &regex::Captures| {
        values.iter().find(|(name, _)| *name == &found[1]).expect("a template's names have values").1.clone()
    };
    name.replace_all(template, value).into_owned()
}

/// A path that also holds in another checkout. A program on `PATH` keeps its bare name.
fn relative(here: &Path, launcher: &str) -> String {
    let path = Path::new(launcher).strip_prefix(here).unwrap_or(Path::new(launcher));
    let needs_dot = path.is_relative() && !path.starts_with(".") && !path.starts_with("..") && path.exists();
    if needs_dot { format!("./{}", path.display()) } else { launcher.to_owned() }
}

/// The one host that the command names, or else its script, or else the scripts that this uses.
fn host_named_in(here: &Path, command: &[String]) -> Result<String> {
    let mut needs = Needs::new(here, command.to_vec());
    needs.read_command("");
    let text_of = |path: &Path| Script::read(&here.join(path)).map(|script| script.text).unwrap_or_default();
    let own: String = needs.command.iter().map(|word| text_of(Path::new(word))).collect();
    let used: String = needs.scripts.iter().map(|path| text_of(path)).collect();
    let hosts: Vec<String> = HOSTS.all().into_iter().map(|host| host.name).collect();
    let named_in = |text: String| {
        let is_named = |host: &&String| text.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == *host);
        let named: Vec<&String> = hosts.iter().filter(is_named).collect();
        (named.len() == 1).then(|| named[0].clone())
    };
    [own, used, command.join(" ")].into_iter().find_map(named_in).ok_or_else(|| {
        Error::usage(format!(
            "cannot tell which CLI {} starts; add --host with one of {}",
            command[0],
            hosts.join(", ")
        ))
    })
}
