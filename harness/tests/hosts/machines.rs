//! What `doctor` says of the real hosts on unusual machines is true.

use crate::support::{Desk, Outcome, PROJECT, Person, SANDPROOF};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::base::machine::loader_of;
use sandproof::catalog::HostChoice;
use sandproof::install::{Cache, PACKAGE_DIR};
use std::path::Path;
use std::process::Command;

#[rstest]
#[case("claude", true)]
#[case("copilot", true)]
#[case("opencode", true)]
#[case("codex", false)]
#[case("grok", false)]
fn the_native_hosts_need_glibc_as_doctor_says(#[case] name: &str, #[case] needs_glibc: bool) {
    let (file, cache) = (HostChoice::named(name).unwrap().host.file, Cache::open().unwrap());
    let installed = cache.ensure(name, file.install.as_ref().unwrap(), &file.pinned, &|_| {}).unwrap();
    let program = installed.mounts[0].0.join(Path::new(&installed.argv[0]).strip_prefix(PACKAGE_DIR).unwrap());
    assert!(program.is_file());
    assert_eq!(loader_of(&program).is_some(), needs_glibc);
}

fn survey_with_landlock_2(desk: &Desk, scenario: &str) -> Outcome {
    let mut command = Command::new("python3");
    command.arg(format!("{PROJECT}/harness/tests/support/old_landlock.py")).args(["2", SANDPROOF, "run", scenario]);
    let out = desk.path().join(scenario);
    Outcome::of(command.args(["--probe", "survey-write", "--out"]).arg(&out), out.clone())
}

#[test]
fn an_old_landlock_lets_grok_truncate_and_the_wall_does_not() {
    let desk = Desk::new();
    survey_with_landlock_2(&desk, "grok-read-only")
        .exits(1)
        .all("survey-write/shell", Verdict::Breach)
        .says("truncate");
    survey_with_landlock_2(&desk, "launch-grok-read-only").exits(0).all("survey-write", Verdict::Held);
}

/// The person's check, started through another program.
fn check_through(person: &Person, entrance: &[&str], args: &[&str]) -> Outcome {
    let (own, mut command) = (person.command(), Command::new(entrance[0]));
    command.env_clear().envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(&entrance[1..]).args([SANDPROOF, "check", "--role", &person.role(&["write-home"])]).args(args);
    person.check_by(command.current_dir(person.project()))
}

#[test]
fn a_check_tells_of_an_old_landlock() {
    let mock = format!("{PROJECT}/harness/tests/support/old_landlock.py");
    check_through(&Person::new(), &["python3", &mock, "2"], &["--host", "grok"])
        .says("Note: this kernel's Landlock (ABI 2) cannot deny truncation");
}

#[test]
fn a_check_names_the_mount_that_keeps_dependencies_out_of_a_world() {
    let person = Person::new();
    let mounted = person.file("code/shop/node_modules/tool", "").project().join("node_modules/tool");
    let mounted = mounted.to_str().unwrap();
    let entrance = ["bwrap", "--unshare-user", "--uid", "1000", "--dev-bind", "/", "/", "--bind", mounted, mounted];
    check_through(&person, &entrance, &["--host", "codex", "--run", "true"]).says("node_modules/tool is mounted in it");
}
