//! The scripts behind `action.yml`.

use super::{Stubs, project_file};
use crate::support::Outcome;

const BASICS: [&str; 12] =
    ["dirname", "sed", "find", "sort", "xargs", "sha256sum", "grep", "uname", "cut", "mktemp", "rm", "true"];

fn action(stubs: &Stubs, inputs: &[(&str, &str)]) -> Outcome {
    let fixed = [("SANDPROOF", "sandproof"), ("INPUT_OUT", "out"), ("GITHUB_STEP_SUMMARY", "summary.md")];
    stubs.run("ci/action".as_ref(), &[], &[&fixed, inputs].concat())
}

#[test]
fn a_policy_alone_is_run_and_then_gated() {
    let stubs = Stubs::new(&BASICS);
    stubs.add("sandproof", "[ $1 != gate ]").0.file("out/results.json", "");
    action(&stubs, &[("INPUT_POLICY", "p.toml"), ("INPUT_SCENARIOS", " \n")]).exits(1);
    let calls = ["run --policy=p.toml --out out", "report out --format markdown", "gate out --policy=p.toml"];
    assert_eq!(stubs.calls(), calls.map(|call| format!("sandproof {call}\n")).concat());
}

#[test]
fn inputs_that_name_no_run_are_wrong_usage() {
    let stubs = Stubs::new(&BASICS);
    stubs.add("sandproof", "");
    action(&stubs, &[]).exits(2).says("give the input 'scenarios', or 'policy'");
    action(&stubs, &[("INPUT_POLICY", "p.toml"), ("INPUT_HOSTS", "codex@latest")]).exits(2).says("needs 'scenarios'");
    assert_eq!(stubs.calls(), "");
}

#[test]
fn the_key_of_the_build_follows_the_sources_and_not_their_place() {
    let key = |changed: &str| {
        let stubs = Stubs::new(&BASICS);
        for name in ["ci/action-build", "ci/common.sh"] {
            stubs.0.file(name, project_file(name));
        }
        for name in ["Cargo.toml", "Cargo.lock", "build.rs", "harness/a", "probes/a", "scenarios/a", "docs/a"] {
            stubs.0.file(name, if name == changed { "new" } else { "old" });
        }
        stubs.run(&stubs.0.path().join("ci/action-build"), &["key"], &[]).exits(0).said.clone()
    };
    let unchanged = key("");
    assert_eq!(key("docs/a"), unchanged);
    for source in ["Cargo.toml", "Cargo.lock", "build.rs", "harness/a", "probes/a", "scenarios/a"] {
        assert_ne!(key(source), unchanged, "{source}");
    }
}

#[test]
fn the_build_takes_the_pinned_toolchain_or_says_what_it_lacks() {
    let stubs = Stubs::new(&BASICS);
    let build = || stubs.run("ci/action-build".as_ref(), &["into", "/out"], &[]);
    build().exits(2).says("needs rustup on PATH");
    stubs.add("rustup", "[ -d \"$RUSTUP_HOME\" ]");
    build().exits(0);
    assert!(stubs.calls().contains(&format!("rustup run {}.0 cargo install --locked", env!("CARGO_PKG_RUST_VERSION"))));
}
