//! Nothing that CI runs can change unless a file changes.

use super::{COMMIT, init, project_file};
use regex::Regex;
use rstest::rstest;

const NIGHTLY: &str = ".github/workflows/nightly.yml";
const CI: &str = ".github/workflows/ci.yml";
const STARTER: &str = "harness/release/starter/workflow.yml";
const GITLAB: &str = "examples/gitlab/.gitlab-ci.yml";

/// Each job's text, which starts with its name.
fn jobs(workflow: &str) -> Vec<String> {
    let text = project_file(workflow);
    let marked = Regex::new(r"(?m)^  ([\w-]+:)$").unwrap().replace_all(text.split_once("\njobs:").unwrap().1, "\0$1");
    marked.split('\0').skip(1).map(str::to_owned).collect()
}

#[rstest]
fn each_action_is_pinned_to_a_commit(#[values(NIGHTLY, CI, STARTER, "action.yml")] file: &str) {
    let (text, pinned) = (project_file(file), Regex::new(r"^actions/[\w/-]+@[0-9a-f]{40} # v[\d.]+$").unwrap());
    let used = Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once("uses: ")?.1)));
    assert!(!used.is_empty());
    for action in used {
        assert!(pinned.is_match(action) || (action == "./" && file == CI), "{action}");
    }
}

#[test]
fn the_key_meets_only_the_binary_that_was_built_from_no_cache() {
    let with_key = Vec::from_iter(jobs(NIGHTLY).into_iter().filter(|job| job.contains("secrets.")));
    let [job] = &with_key[..] else { panic!("{} jobs see a secret", with_key.len()) };
    let before_the_key = job.split_once("secrets.").unwrap().0;
    assert!(before_the_key.contains("needs.build.outputs.digest") && before_the_key.contains("sha256sum --check"));
    assert!(!project_file(NIGHTLY).contains("actions/cache"));
}

#[rstest]
#[case(CI, "RUSTUP_TOOLCHAIN: ")]
#[case(NIGHTLY, "RUSTUP_TOOLCHAIN: ")]
#[case(STARTER, "SANDPROOF_RUST: ")]
#[case(GITLAB, "image: rust:")]
#[case("ci/action-build", "rust=")]
fn rust_is_pinned_to_the_version_of_the_manifest(#[case] file: &str, #[case] key: &str) {
    assert!(project_file(file).contains(&format!("{key}{}.0", env!("CARGO_PKG_RUST_VERSION"))));
}

#[rstest]
fn a_job_installs_that_rust_before_it_builds(#[values(NIGHTLY, CI)] workflow: &str) {
    let (builds, jobs) = (Regex::new("run: (cargo |ci/check)").unwrap(), jobs(workflow));
    let starts = Vec::from_iter(jobs.iter().filter_map(|job| Some(&job[..builds.find(job)?.start()])));
    assert!(!starts.is_empty());
    starts
        .iter()
        .for_each(|start| assert!(start.contains("rustup toolchain install \"$RUSTUP_TOOLCHAIN\""), "{start}"));
}

#[test]
fn the_workflow_of_init_holds_its_source_and_needs_nothing_that_a_fork_lacks() {
    let (outcome, workflow) = init(&["--source", &format!("https://me:hunter2@git.example/us/sandproof#{COMMIT}")]);
    outcome.exits(0).says(&format!("installs sandproof from https://git.example/us/sandproof, at the commit {COMMIT}"));
    for part in [
        "SANDPROOF_URL: \"https://git.example/us/sandproof\"\n",
        &format!("SANDPROOF_COMMIT: \"{COMMIT}\"\n"),
        r#"--locked --git "$SANDPROOF_URL" --rev "$SANDPROOF_COMMIT""#,
        "-${{ env.SANDPROOF_COMMIT }}\n",
    ] {
        assert!(workflow.contains(part), "no {part} in {workflow}");
    }
    for part in ["vars.", "secrets.", "hunter2", "FILL"] {
        assert!(!workflow.contains(part) && !outcome.said.contains(part), "{part}");
    }
    let order =
        ["Save sandproof", "OWN SET-UP GOES HERE", "sandproof run --policy", "sandproof gate", "Save the agent"];
    assert!(order.map(|part| workflow.find(part).unwrap()).is_sorted());
}

#[rstest]
#[case("https://git.example/sandproof", COMMIT, 0)]
#[case("https://git.example/sandproof", "main", 2)]
#[case("FILL-IN", COMMIT, 2)]
fn a_blank_or_a_branch_stops_the_job(
    #[values(STARTER, GITLAB)] file: &str,
    #[case] url: &str,
    #[case] commit: &str,
    #[case] exit: i32,
) {
    let text = project_file(file);
    let guard = Regex::new(r"(?s)if \[\[ \$SANDPROOF_URL.*? fi\n").unwrap().find(&text).unwrap().as_str();
    let shell = duct::cmd!("bash", "-ec", guard).env("SANDPROOF_URL", url).env("SANDPROOF_COMMIT", commit);
    assert_eq!(shell.stdout_null().unchecked().run().unwrap().status.code(), Some(exit));
}
