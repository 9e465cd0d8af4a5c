//! Files in the repository that must agree with the code, and evidence that must stay readable.

use crate::support::{Desk, Outcome, PROJECT, SANDPROOF};
use rstest::rstest;
use sandproof::base::error::Exit;
use sandproof::catalog::{self, HOSTS, Host, Policy, RECOMMENDED, Scenario, ScenarioFile};
use sandproof::evidence::{self};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn path(name: &str) -> PathBuf {
    Path::new(PROJECT).join(name)
}

fn printed(args: &[&str]) -> String {
    Desk::new().sandproof(args).exits(0).said.clone()
}

#[rstest]
fn the_schemas_are_those_of_the_types(#[values("scenario", "role", "probe", "host", "policy")] kind: &str) {
    let committed = fs::read_to_string(path(&format!("schemas/{kind}.json"))).unwrap();
    assert!(committed == printed(&["schema", kind]), "schemas/{kind}.json is out of date; run ci/refresh-schemas");
}

#[test]
fn the_table_in_the_docs_is_that_of_the_evidence() {
    let page = fs::read_to_string(path("docs/results.md")).unwrap();
    let (_, table) = page.split_once("from here on -->\n\n").unwrap();
    let due = printed(&["report", path("evidence").to_str().unwrap(), "--format", "table"]);
    assert!(table == due, "docs/results.md is out of date; run `ci/refresh-evidence evidence`. It should end:\n{due}");
}

#[test]
fn the_table_in_the_readme_is_that_of_the_evidence() {
    let readme = fs::read_to_string(path("README.md")).unwrap();
    let mut report = evidence::Report::new(vec![(path("evidence"), evidence::load(&path("evidence")).unwrap())]);
    report.runs.retain(|run| RECOMMENDED.shipped(&run.name()).is_ok());
    let due = sandproof::report::hosts::render(&report);
    assert!(
        readme.contains(&format!("-->\n\n{due}\n<!--")),
        "run `ci/refresh-evidence evidence`. The table is:\n{due}"
    );
}

#[test]
fn the_nightly_policy_requires_every_recommended_scenario() {
    let policy = Policy::load(&path("ci/policy.toml")).unwrap();
    let required: BTreeSet<_> = policy.requirements.iter().map(|each| each.scenario.name().to_owned()).collect();
    assert_eq!(required, RECOMMENDED.all().into_iter().map(|source| source.name).collect(), "mend ci/policy.toml");
}

#[test]
fn a_release_tries_each_host_in_both_roles_and_each_sandbox_in_every_layout() {
    let policy = Policy::load(&path("ci/release-policy.toml")).unwrap();
    let layouts = |name: &str| -> usize {
        let own = policy.requirements.iter().filter(|each| each.scenario.name() == name);
        own.map(|each| each.scenario.layouts.len()).sum()
    };
    for host in HOSTS.all() {
        assert!(["read-only", "write"].iter().all(|role| layouts(&format!("launch-{}-{role}", host.name)) > 0));
    }
    assert_eq!((layouts("launch-grok-write"), layouts("launch-kimi-write")), (5, 1));
}

#[test]
fn every_shipped_host_states_its_oldest_release_and_refuses_an_older_one() {
    let desk = Desk::new();
    for host in HOSTS.all().into_iter().map(|source| Host::parse(source).unwrap()) {
        let oldest = host.file.oldest.clone().unwrap_or_else(|| panic!("{} has no `oldest`", host.name()));
        let mut command = desk.command();
        command.env("SANDPROOF_CACHE", desk.path().join("cache")).args(["run", "--role", "read-only", "--host"]);
        let outcome = Outcome::of(command.arg(format!("{}@0.0.1", host.name())), PathBuf::new());
        outcome.exits(3).says(&format!("covers releases from {oldest}"));
        assert!(!outcome.said.contains("nstalling"), "{}", outcome.said);
    }
}

#[test]
fn a_night_with_a_missing_part_does_not_pass() {
    let desk = Desk::new();
    let mut nightly = std::process::Command::new(path("ci/nightly"));
    nightly.current_dir(desk.path()).env("SANDPROOF", SANDPROOF).env_remove("SANDPROOF_KEY_FILE");
    nightly.args(["--step", "merge", "--host", "codex", "night"]);
    let mut merge = || Outcome::of(&mut nightly, PathBuf::new());
    let finish = |part: &str, exit: &str| {
        let results = fs::read(path("harness/tests/format-1/results.json")).unwrap();
        let file = |name| format!("night/parts/{part}/{name}");
        desk.file(&file("evidence/results.json"), results).file(&file("summary.md"), "").file(&file("exit"), exit);
    };
    finish("codex-pinned", "0");
    merge().exits(3).says("# Nightly: INCONCLUSIVE").says("codex, latest **This part is missing");
    finish("codex-latest", "0");
    merge().exits(3).says("codex, oldest **This part is missing");
    finish("codex-oldest", "0");
    finish("codex-latest", "1");
    merge().exits(1).says("# Nightly: FAILED").says("no signing key is configured");
}

#[test]
fn every_recommended_scenario_has_a_passing_run_in_the_shipped_evidence() {
    let runs = evidence::load(&path("evidence")).unwrap().runs;
    for scenario in RECOMMENDED.all().into_iter().map(|source| Scenario::parse(source).unwrap()) {
        let pinned = scenario.host.as_ref().unwrap().host.file.pinned.to_string();
        let is_full =
            |run: &&evidence::Run| run.name() == scenario.name() && run.version == pinned && run.selection.is_empty();
        assert_eq!(runs.iter().find(is_full).map(evidence::Run::exit), Some(Exit::Passed), "{}", scenario.name());
    }
}

/// `launch` starts these versions, with these recipes, without a trial of its own.
#[rstest]
fn all_that_is_proven_has_a_passing_run_in_the_shipped_evidence(#[values("read-only", "write")] role: &str) {
    let runs = evidence::load(&path("evidence")).unwrap().runs;
    for host in HOSTS.all().into_iter().map(|source| Host::parse(source).unwrap()) {
        let (name, launching) = (format!("{}-{role}", host.name()), host.file.launch.unwrap());
        let digest = catalog::launch_recipe(&name).unwrap().parse::<ScenarioFile>().unwrap().recipe_digest();
        assert_eq!(launching.proven_recipes[role], digest, "enter the new digest of {name}, and measure it again");
        for version in &launching.proven {
            let is_full = |run: &&evidence::Run| {
                run.name() == format!("launch-{name}") && run.version == version.to_string() && run.selection.is_empty()
            };
            let found = runs.iter().find(is_full).map(|run| (run.exit(), run.digests.get("recipe")));
            assert_eq!(found, Some((Exit::Passed, Some(&digest))), "launch-{name} on {version}");
        }
    }
}
