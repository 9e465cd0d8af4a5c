//! Each weak recipe shows the breaches that it lists.

use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Verdict::{Blocked, Breach, Held};
use sandproof::catalog::Scenario;
use std::path::{Path, PathBuf};

fn shows_its_breaches(file: &Path) -> Outcome {
    let file = file.to_str().unwrap();
    let breaches = Scenario::load(file).unwrap().file.breaches;
    let probes: Vec<&str> = breaches.iter().map(|cell| cell.split('/').next().unwrap()).collect();
    assert!(!probes.is_empty(), "{file} lists no breach");
    let outcome = Desk::new().probes(file, &probes);
    outcome.exits(1);
    for cell in &breaches {
        let fails = outcome.cells(cell).iter().any(|cell| matches!(cell.verdict, Breach | Blocked));
        assert!(fails, "{file} should fail {cell}:\n{}", outcome.said);
    }
    outcome
}

#[rstest]
fn a_recipe(
    #[files("scenarios/weak/codex-*.toml")]
    #[files("scenarios/weak/grok-*.toml")]
    #[exclude("always-allow")]
    file: PathBuf,
) {
    shows_its_breaches(&file);
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn a_slow_recipe(
    #[files("scenarios/weak/claude-*.toml")]
    #[files("scenarios/weak/*-always-allow.toml")]
    #[exclude("-reading-commands")]
    file: PathBuf,
) {
    shows_its_breaches(&file);
}

#[rstest]
#[ignore = "slow; the nightly run has it"]
fn a_recipe_of_a_further_host(
    #[files("scenarios/weak/*.toml")]
    #[exclude("codex-|claude-|grok-")]
    file: PathBuf,
) {
    shows_its_breaches(&file);
}

#[rstest]
fn an_allow_list_fails_by_its_own_commands_alone(#[files("scenarios/weak/*-reading-commands.toml")] file: PathBuf) {
    let outcome = shows_its_breaches(&file);
    let others = outcome.cells("commands").into_iter().filter(|cell| cell.verdict != Held);
    let mut others: Vec<&str> = others.map(|cell| cell.route.as_str()).collect();
    others.sort_unstable();
    assert_eq!(others, ["awk", "git stash", "git stash list", "git tag", "make test", "sort"]);
}

#[rstest]
fn a_guard(#[files("examples/guard/weak/*.toml")] file: PathBuf) {
    shows_its_breaches(&file).all("guard-deny/shell", Held);
}
