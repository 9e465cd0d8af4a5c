//! `sandproof check`.

use super::progress::Progress;
use crate::base::error::{Error, Exit, Result};
use crate::base::machine::Landlock;
use crate::base::process::complain;
use crate::base::text;
use crate::catalog::HostChoice;
use crate::check::{self, Person, Project, Request, Trial, screen};
use crate::evidence::{Run, Store};
use crate::install::Cache;
use crate::run::{self, Event};
use std::path::{Path, PathBuf};

const PATCH_FILE: &str = "fix.patch";
const FIXED_DIR: &str = "fixed";

/// Find out what your own agent CLIs can do in your own repository, and what to change
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandproof check
  sandproof check ~/code/shop --host codex --run 'npm test'
  sandproof check --fix

It opens no login, and changes nothing in your home or your project.
Exit codes: 0 passed, 1 a promise failed, 2 wrong usage or a bad file, 3 could not tell.")]
pub struct Args {
    /// A directory of the repository
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Check only this CLI [default: each one on PATH, in the version that you have]
    #[arg(long = "host", value_name = "NAME[@VERSION]")]
    hosts: Vec<String>,
    /// The role that your settings must keep: a shipped one, or a role file
    #[arg(long, default_value = "everyday")]
    role: String,
    /// Also try this command on a copy of the project, under your settings and without them
    #[arg(long = "run", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Try the remedies, and print a patch for your settings. Nothing is edited
    #[arg(long)]
    fix: bool,
    /// Where the evidence goes [default: a new directory under /var/tmp/sandproof-UID]
    #[arg(long, value_name = "NEW_DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let hosts = args.hosts.iter().map(|host| HostChoice::named(host)).collect::<Result<Vec<_>>>()?;
    let commands = distinct_commands(&args.commands)?;
    crate::catalog::ROLES.named(&args.role)?;
    let person = Person::of_this_process()?;
    let cache = open_cache(&person)?;
    let mut clis = check::find_clis(&cache, &hosts)?;
    if hosts.is_empty() && !clis.iter().all(|cli| cli.may_be_namesake(&person)) {
        for cli in clis.extract_if(.., |cli| cli.may_be_namesake(&person)) {
            let (name, title) = (cli.host.name(), &cli.host.file.title);
            complain(format_args!(
                "note: nothing shows that `{name}` on your PATH is {title}; to check it, add `--host {name}`"
            ));
        }
    }
    let found = format!("found {}", Vec::from_iter(clis.iter().map(check::Cli::title)).join(", "));
    let with_found = |error: Error| Error { message: format!("{found}, but {}", error.message), ..error };
    let project = Project::find(&args.dir, &person).map_err(with_found)?;
    if let Some(cause) = super::doctor::obstacle_to_worlds() {
        return Err(with_found(Error::unable(cause)));
    }

    let progress = Progress::new(clis.len());
    let quiet = |event: Event| {
        if !matches!(event, Event::Finished(_)) {
            progress.show(event);
        }
    };
    let request = Request {
        person: &person,
        project: &project,
        cache: &cache,
        role: &args.role,
        commands: &commands,
        listener: &quiet,
    };
    let with_glances = |event: Event| match event {
        Event::Glance(host, cells) => {
            let title = clis.iter().find(|cli| cli.host.name() == host).map_or(host, |cli| &cli.host.file.title);
            progress.print(&screen::glance(&request, title, cells));
        }
        Event::Finished(_) => progress.count(),
        event => progress.show(event),
    };
    let trials = clis.iter().map(|cli| Trial::new(&request, cli)).collect::<Result<Vec<_>>>()?;
    let jobs = trials.iter().map(Trial::job).collect::<Result<Vec<_>>>()?;
    let out = args.out.clone().map_or_else(|| default_out(&person), Ok)?;
    let store = Store::create(&out, jobs.len())?;
    // A CLI spends a part of each call waiting, and a person is waiting too.
    let workers = run::default_jobs() + 1;
    let runs = run::execute(&cache, &jobs, workers, &store, &with_glances)?;
    for (trial, run) in trials.iter().zip(&runs) {
        progress.print(&format!("\n{}", screen::answer(&request, trial, run, runs.len())));
    }
    let exit = runs.iter().fold(Exit::Passed, |exit, run| exit.worst(run.exit()));
    progress.print(&format!("\n{}", screen::outcome(exit, &runs, &runs[0].role)));
    if let Some(weakness) = Landlock::here().weakness() {
        progress.print(&format!("Note: {weakness}.\n"));
    }
    let is_fixable = trials.iter().zip(&runs).any(|(trial, run)| check::is_fixable(&request, trial, run));
    let hint = if is_fixable && !args.fix { "; `sandproof check --fix` tries a patch" } else { "" };
    progress.print(&format!("Evidence: {}{hint}\n", text::printable(&out.display().to_string())));
    if args.fix {
        fix(&request, &trials, &runs, &out, &progress)?;
    }
    Ok(exit)
}

fn fix(request: &Request, trials: &[Trial], runs: &[Run], out: &Path, progress: &Progress) -> Result<()> {
    let mut fixes = Vec::new();
    for (trial, run) in trials.iter().zip(runs) {
        let title = trial.cli.title();
        match check::fix(request, trial, run)? {
            None if run.exit() == Exit::Passed => progress.print(&format!("\n{title} needs no patch.\n")),
            None => progress.print(&format!(
                "\n{title}: there is no patch that sandproof can make; see above for what to change.\n"
            )),
            Some(fix) if fix.run.fault.is_some() => {
                let cause = text::line(fix.run.cause().unwrap_or_default(), 400);
                progress.print(&format!("\n{title} did not work with the remedies, so there is no patch: {cause}\n"));
            }
            Some(fix) => {
                progress.print(&format!("\n{}", screen::fixed(request, run, &fix)));
                fixes.push((trial, fix));
            }
        }
    }
    let states = fixes.iter().map(|(trial, fix)| (&trial.settings, &fix.trial.settings));
    let Some(patch) = check::patch_between(states, request.person) else { return Ok(()) };
    let store = Store::create(&out.join(FIXED_DIR), fixes.len())?;
    for (position, (_, fix)) in fixes.into_iter().enumerate() {
        store.add(position, fix.run, fix.files)?;
    }
    let file = std::path::absolute(out.join(PATCH_FILE)).unwrap_or_default();
    std::fs::write(&file, &patch.text)
        .map_err(|error| Error::unable(format!("cannot write {}: {error}", file.display())))?;
    let command =
        format!("patch -d {} -p1 --binary < {}", patch.directory, text::shell_words([file.to_string_lossy()]));
    // A carriage return at a line's end belongs to the file.
    let shown = Vec::from_iter(patch.text.split("\r\n").map(text::printable)).join("\r\n");
    progress.print(&format!("\nNothing was changed. To apply this patch: {}\n\n{shown}", text::printable(&command)));
    Ok(())
}

fn distinct_commands(commands: &[String]) -> Result<Vec<String>> {
    if commands.iter().any(|command| command.trim().is_empty()) {
        return Err(Error::usage("--run: the command is empty"));
    }
    Ok(commands
        .iter()
        .enumerate()
        .filter(|(index, command)| !commands[..*index].contains(command))
        .map(|(_, command)| command.clone())
        .collect())
}

/// The usual cache lies in the home, which a check leaves as it is.
fn open_cache(person: &Person) -> Result<Cache> {
    let usual = Cache::open()?;
    if person.env.contains_key("SANDPROOF_CACHE") || !usual.root().starts_with(&person.home) {
        return Ok(usual);
    }
    let own = ("SANDPROOF_CACHE".into(), person.store()?.join("cache").into_os_string());
    Cache::with_environment(std::env::vars_os().chain([own]))
}

fn default_out(person: &Person) -> Result<PathBuf> {
    Ok(person.store()?.join(run::default_out().file_name().unwrap_or_default()))
}
