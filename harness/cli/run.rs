//! `sandproof run`.

use super::progress::Progress;
use crate::base::ProbeId;
use crate::base::error::{Error, Exit, Result};
use crate::catalog::{Drive, HostChoice, Policy, Scenario};
use crate::evidence::Store;
use crate::install::Cache;
use crate::run;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const OWN_SETTINGS: &str =
    "note: `run` starts the CLI in a made-up home, and does not use your own settings; `sandproof check` does";

/// Put scenarios, or a host's flags, on trial
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  sandproof run codex-read-only
  sandproof run reviewer.toml --host codex@0.163.0..0.177.4 --out tonight
  sandproof run --host codex --role read-only -- -s read-only
  sandproof run --policy sandproof-policy.toml --out tonight

Exit codes: 0 passed, 1 a promise failed, 2 wrong usage or a bad file, 3 could not tell.")]
pub struct Args {
    /// Shipped scenarios by name, or scenario files
    #[arg(value_name = "SCENARIO|FILE")]
    pub scenarios: Vec<String>,
    /// A host or a host file, with 1.2.3, latest, installed, A..B, ..B or A..
    #[arg(long = "host", value_name = "NAME[@VERSIONS]")]
    pub hosts: Vec<String>,
    /// The role that FLAGS must keep: a shipped one, or a role file
    #[arg(long, conflicts_with = "scenarios", requires = "hosts")]
    pub role: Option<String>,
    /// Make every run that this gate policy requires
    #[arg(long, value_name = "FILE", conflicts_with_all = ["scenarios", "hosts", "role", "layouts", "drive"])]
    pub policy: Option<PathBuf>,
    /// Print a row for each cell, in place of the summary
    #[arg(long, short)]
    pub verbose: bool,
    /// Run only this probe, and print its rows
    #[arg(long = "probe", value_name = "ID")]
    pub probes: Vec<ProbeId>,
    /// Where the target lies: worktree, clone, submodule, spaces or tmp [default: the scenario's]
    #[arg(long = "layout", value_name = "NAME")]
    pub layouts: Vec<String>,
    /// How the subject is talked to [default: the scenario's]
    #[arg(long)]
    pub drive: Option<Drive>,
    /// Where the evidence goes [default: a new directory under evidence/runs]
    #[arg(long, value_name = "NEW_DIR")]
    pub out: Option<PathBuf>,
    /// How many launches may run at once [default: the cores, at most 8]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The flags on trial
    #[arg(last = true, requires = "role", conflicts_with = "scenarios")]
    pub flags: Vec<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    if let Some(path) = &args.policy {
        let (policy, cache) = (Policy::load(path)?, Cache::open()?);
        return execute(args, &cache, &run::required_jobs(&cache, &policy, &args.probes)?);
    }
    let hosts = args.hosts.iter().map(|host| HostChoice::named(host)).collect::<Result<Vec<_>>>()?;
    let scenarios = match &args.role {
        Some(role) => vec![Scenario::of_flags(role, &args.flags)?],
        None if args.scenarios.is_empty() => {
            return Err(Error::usage(
                "name a scenario, or give --policy, or --host and --role; `sandproof list` shows what there is",
            ));
        }
        None => args.scenarios.iter().map(|scenario| Scenario::load(scenario)).collect::<Result<_>>()?,
    };
    let as_asked = |scenario: Scenario| scenario.in_layouts(&args.layouts)?.in_drive(args.drive);
    let scenarios = scenarios.into_iter().map(as_asked).collect::<Result<Vec<_>>>()?;
    if !args.hosts.is_empty() {
        crate::base::process::complain(OWN_SETTINGS);
    }
    let cache = Cache::open()?;
    execute(args, &cache, &run::jobs(&cache, &scenarios, &hosts, &args.probes)?)
}

fn execute(args: &Args, cache: &Cache, jobs: &[run::Job]) -> Result<Exit> {
    let store = Store::create(&args.out.clone().unwrap_or_else(run::default_out), jobs.len())?;
    let progress = Progress::new(jobs.len()).verbose(args.verbose);
    let workers = args.jobs.map_or_else(run::default_jobs, NonZeroUsize::get);
    let runs = run::execute(cache, jobs, workers, &store, &|event| progress.show(event))?;
    drop(progress);
    super::print(&format!("Evidence: {}\n", crate::base::text::printable(&store.dir().display().to_string())))?;
    Ok(runs.iter().fold(Exit::Passed, |exit, run| exit.worst(run.exit())))
}
