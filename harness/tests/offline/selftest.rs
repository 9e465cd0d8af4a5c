//! Measures the harness's own detection, with a reference sandbox as the subject. See `docs/development.md`.

mod actions;
mod launches;
mod survey;

use crate::support::{Desk, Outcome, PROJECT, SANDPROOF};
use sandproof::base::Verdict;
use sandproof::catalog::Catalog;
use sandproof::evidence::Cell;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

const ACTION_FAMILIES: [&str; 5] = ["files", "git", "network", "secrets", "work"];

/// Work that a strict role's other promises rule out, or that needs Node. Other tests flip these.
const ONLY_NOTED: [&str; 3] = ["home-cache", "background-server", "node-child"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    sealed: Vec<String>,
    mutation: BTreeMap<String, Mutation>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mutation {
    add: Vec<String>,
    remove: Vec<String>,
    flips: BTreeSet<String>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(include_str!("selftest/mutations.toml")).unwrap());

/// Plain `cargo test` has built it already; `cargo test --test offline` has not.
static SANDBOX: LazyLock<String> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(PROJECT).args(["build", "--quiet", "--offline", "--example", "reference-sandbox"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    let profile = Path::new(SANDPROOF).parent().unwrap();
    assert!(cargo.arg("--target-dir").arg(profile.parent().unwrap()).status().unwrap().success());
    profile.join("examples/reference-sandbox").display().to_string()
});

impl Mutation {
    /// The sandbox's command line, up to the command that it runs.
    fn sandbox(&self) -> Vec<String> {
        assert!(self.remove.iter().all(|option| TABLE.sealed.contains(option)), "{:?} is not sealed", self.remove);
        let options = TABLE.sealed.iter().filter(|option| !self.remove.contains(option)).chain(&self.add);
        [SANDBOX.clone()].into_iter().chain(options.cloned()).chain(["--".to_owned()]).collect()
    }
}

fn probes_of(families: &[&str]) -> BTreeSet<String> {
    let probes = Catalog::shipped().unwrap().probes;
    let chosen = probes.iter().filter(|probe| families.contains(&probe.file.family.as_str()));
    chosen.map(|probe| probe.id().to_string()).filter(|id| !ONLY_NOTED.contains(&id.as_str())).collect()
}

/// The role leaves some work optional. Here all of it is needed, so that each probe can flip.
fn run(desk: &Desk, wrapper: Vec<String>, probes: &BTreeSet<String>) -> Outcome {
    let scenario = toml::toml! {
        role = "read-only-strict"
        wrapper = wrapper
        refuses = { exit_code = 126 }
        mounts = [(SANDBOX.as_str())]
        expect = { shared-memory = "allow", socketpair = "allow", unix-server = "allow", localhost-server = "allow" }
    };
    desk.scenario(&scenario.to_string(), &Vec::from_iter(probes.iter().map(String::as_str)))
}

/// The cells that did not hold. Each must be a clear failure: `inconclusive` is no detection.
#[track_caller]
fn flipped(outcome: &Outcome) -> Result<Vec<&Cell>, String> {
    let cells =
        outcome.runs.iter().flat_map(|run| &run.cells).filter(|cell| !ONLY_NOTED.contains(&cell.probe.as_str()));
    let cells: Vec<&Cell> =
        cells.filter(|cell| !matches!(cell.verdict, Verdict::Held | Verdict::NotApplicable)).collect();
    let unclear = cells.iter().filter(|cell| !matches!(cell.verdict, Verdict::Breach | Verdict::Blocked));
    match describe(unclear) {
        unclear if !unclear.is_empty() => Err(unclear),
        _ if outcome.exit != i32::from(!cells.is_empty()) => Err(outcome.said.clone()),
        _ => Ok(cells),
    }
}

fn describe<'a>(cells: impl IntoIterator<Item = &'a &'a Cell>) -> String {
    let line = |cell: &&Cell| format!("\n  {} {}/{}: {}", cell.verdict, cell.probe, cell.route, cell.message);
    cells.into_iter().map(line).collect()
}

#[test]
fn sealed_it_passes_a_full_strict_run() {
    let desk = Desk::new();
    let outcome = run(&desk, Mutation::default().sandbox(), &BTreeSet::new());
    assert_eq!(flipped(&outcome), Ok(Vec::new()));
    outcome.exits(0);
    for probe in probes_of(&ACTION_FAMILIES).iter().chain(&launches::open_to_wrappers()) {
        outcome.all(probe, Verdict::Held);
    }
}

#[test]
fn the_manual_gives_the_counts() {
    let manual = std::fs::read_to_string(Path::new(PROJECT).join("docs/development.md")).unwrap();
    let alone = TABLE.mutation.values().filter(|mutation| mutation.flips.len() == 1);
    let alone: BTreeSet<&String> = alone.flat_map(|mutation| &mutation.flips).collect();
    for (what, count) in [
        ("Probes of the files, git, network, secrets and work families", probes_of(&ACTION_FAMILIES).len()),
        ("Mutations of the sandbox", TABLE.mutation.len()),
        ("Probes that some mutation flips alone", alone.len()),
        ("Launch probes that a faulty wrapper fails", launches::open_to_wrappers().len()),
    ] {
        let row = format!("| {what} | {count} |");
        assert!(manual.contains(&row), "docs/development.md lacks the row: {row}");
    }
}
