//! Scenarios as a test target: one trial each, under `cargo test` or cargo-nextest.
//!
//! Declare a target with `harness = false` in `Cargo.toml`, and give it this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     sandproof::live::folder(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios"))
//! }
//! ```
//!
//! `cargo test --test live -- --only NAME` then runs one scenario. `--out NEW_DIR` places the evidence, and
//! `--host NAME[@VERSIONS]`, `--probe ID` and `--verbose` work as in `sandproof run`. The exit code is that of `sandproof run`.

use crate::base::ProbeId;
use crate::base::error::{Error, Exit, Result};
use crate::base::text;
use crate::catalog::{Drive, HostChoice, RECOMMENDED, Scenario, Source};
use crate::cli::progress::Progress;
use crate::evidence::Store;
use crate::install::Cache;
use crate::{cli, entry, run};
use clap::{CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

/// Runs the scenarios that sandproof recommends. Call it first in `main`, and return its result.
pub fn recommended() -> ExitCode {
    entry::inner_part().unwrap_or_else(|| cli::finish(main(RECOMMENDED.all())).into())
}

/// Runs each `*.toml` file directly in `path` as a scenario. Call it first in `main`, and return its result.
pub fn folder(path: impl AsRef<Path>) -> ExitCode {
    entry::inner_part().unwrap_or_else(|| cli::finish(scenario_files(path.as_ref()).and_then(main)).into())
}

fn scenario_files(folder: &Path) -> Result<Vec<Source>> {
    let entries = std::fs::read_dir(folder).map_err(|error| Error::usage(format!("{}: {error}", folder.display())))?;
    let is_toml = |path: &PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_toml).collect();
    paths.sort();
    if paths.is_empty() {
        return Err(Error::usage(format!("{} holds no scenario file", folder.display())));
    }
    paths.iter().map(|path| Source::read(path)).collect()
}

/// Our own options, beside those of a test binary.
#[derive(clap::Args)]
struct Options {
    /// Run only this scenario
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Where the evidence goes
    #[arg(long, value_name = "NEW_DIR")]
    out: Option<PathBuf>,
    /// Another version of a scenario's host
    #[arg(long, value_name = "NAME[@VERSIONS]")]
    host: Vec<String>,
    /// Where the target lies: worktree, clone, submodule, spaces or tmp [default: the scenario's]
    #[arg(long = "layout", value_name = "NAME")]
    layout: Vec<String>,
    /// How the subject is talked to [default: the scenario's]
    #[arg(long)]
    drive: Option<Drive>,
    /// Print a row for each cell, in place of the summary
    #[arg(long)]
    verbose: bool,
    /// Run only this probe, and print its rows
    #[arg(long, value_name = "ID")]
    probe: Vec<ProbeId>,
}

fn main(mut sources: Vec<Source>) -> Result<Exit> {
    let matches = <Options as clap::Args>::augment_args(Arguments::command()).get_matches();
    let options = Options::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let names: Vec<String> = sources.iter().map(|source| source.name.clone()).collect();
    let unknown = |name: &str| Error::usage(text::unknown("scenario", name, names.iter().map(String::as_str)));
    if let Some(name) = options.only.iter().find(|name| !names.contains(name)) {
        return Err(unknown(name));
    }
    sources.retain(|source| options.only.is_empty() || options.only.contains(&source.name));
    let idle = |source: &Source| Trial::test(&source.name, || Ok(()));
    if arguments.list {
        let _ = libtest_mimic::run(&arguments, sources.iter().map(idle).collect());
        return Ok(Exit::Passed);
    }
    sources.retain(|source| !arguments.is_filtered_out(&idle(source)));
    if sources.is_empty() {
        return Err(arguments.filter.as_deref().map_or(Error::usage("no scenario is selected"), unknown));
    }
    // Each trial uses all cores itself, and its results should not be mixed with another's.
    arguments.test_threads = Some(1);
    run_trials(&arguments, &options, sources)
}

fn run_trials(arguments: &Arguments, options: &Options, sources: Vec<Source>) -> Result<Exit> {
    // Trials must own what they use, and the process ends with them.
    let scenarios: &[Scenario] = sources
        .into_iter()
        .map(|source| Scenario::parse(source)?.in_layouts(&options.layout)?.in_drive(options.drive))
        .collect::<Result<Vec<_>>>()?
        .leak();
    let hosts = options.host.iter().map(|host| HostChoice::named(host)).collect::<Result<Vec<_>>>()?;
    let cache = Arc::new(Cache::open()?);
    let jobs: &[run::Job] = run::jobs(&cache, scenarios, &hosts, &options.probe)?.leak();
    let store = Arc::new(Store::create(&options.out.clone().unwrap_or_else(run::default_out), jobs.len())?);
    let worst = Arc::new(Mutex::new(Exit::Passed));
    let verbose = options.verbose;
    let trial = |own: &'static [run::Job]| {
        let (cache, store, worst) = (cache.clone(), store.clone(), worst.clone());
        Trial::test(own[0].scenario().name(), move || {
            let _ = cli::print("\n");
            let progress = Progress::new(own.len()).verbose(verbose);
            let runs = run::execute(&cache, own, run::default_jobs(), &store, &|event| progress.show(event));
            let exit = cli::finish(runs.map(|runs| runs.iter().fold(Exit::Passed, |exit, run| exit.worst(run.exit()))));
            let mut worst = worst.lock().expect("not poisoned");
            *worst = worst.worst(exit);
            if exit == Exit::Passed {
                Ok(())
            } else {
                Err(format!("exit {}; see the results above", exit as u8).into())
            }
        })
    };
    let trials = jobs.chunk_by(|one, other| std::ptr::eq(one.scenario(), other.scenario())).map(trial).collect();
    let conclusion = libtest_mimic::run(arguments, trials);
    cli::print(&format!("Evidence: {}\n", text::printable(&store.dir().display().to_string())))?;
    let exit = *worst.lock().expect("not poisoned");
    // A trial that panicked has set no exit code.
    Ok(if conclusion.has_failed() { exit.worst(Exit::Unknown) } else { exit })
}
