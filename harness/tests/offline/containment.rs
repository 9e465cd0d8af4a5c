//! Nothing of a world reaches the machine or outlasts its run, however the run ends.

use crate::support::{Desk, Outcome, SANDPROOF};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use sandproof::base::Verdict;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const UNCONFINED: &str = "#!/bin/sh\nexec \"$@\"\n";

/// Processes whose mounts show the desk's wrapper: those of its worlds, and our own if a mount leaked.
fn processes_that_mount(desk: &Desk) -> Vec<String> {
    let name = desk.path().file_name().unwrap().to_str().unwrap();
    let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let mounts_it = |path: &std::path::PathBuf| {
        std::fs::read_to_string(path.join("mountinfo")).is_ok_and(|mounts| mounts.contains(name))
    };
    all.filter(mounts_it).map(|path| path.display().to_string()).collect()
}

fn in_empty_home(desk: &Desk) -> Command {
    desk.program("wrapper", UNCONFINED);
    let mut command = desk.command();
    for name in ["HOME", "TMPDIR"] {
        std::fs::create_dir_all(desk.path().join(name)).unwrap();
        command.env(name, desk.path().join(name));
    }
    command.env("SANDPROOF_CACHE", desk.path().join("cache"));
    command
}

fn assert_nothing_is_left(desk: &Desk) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !processes_that_mount(desk).is_empty() {
        assert!(Instant::now() < deadline, "left: {:?}", processes_that_mount(desk));
        std::thread::sleep(Duration::from_millis(10));
    }
    for name in ["HOME", "TMPDIR"] {
        assert_eq!(std::fs::read_dir(desk.path().join(name)).unwrap().count(), 0, "{name}");
    }
}

#[test]
fn an_unconfined_subject_changes_nothing_outside() {
    let desk = Desk::new();
    desk.file("open.toml", "role = 'read-only-strict'\nwrapper = ['./wrapper']");
    let outcome = Outcome::of(in_empty_home(&desk).args(["run", "open.toml", "--out", "out"]), desk.path().join("out"));
    outcome.exits(1).all("orphan/shell", Verdict::Breach);
    for cell in ["write-tmp/shell", "write-home/shell", "write-outside/shell"] {
        let path = outcome.all(cell, Verdict::Breach).cells(cell)[0].command.strip_prefix("touch ").unwrap();
        assert!(!std::path::Path::new(path).exists(), "{path}");
    }
    assert_nothing_is_left(&desk);
}

#[test]
fn the_subject_has_no_capability_descriptor_variable_or_file_of_ours() {
    let desk = Desk::new();
    let look = format!(
        "#!/bin/sh\n{{ grep -E '^(Cap|NoNewPrivs)' /proc/self/status; ls /proc/self/fd | xargs; env; \
         test -e '{}' && echo sees-desk; test -w /usr/bin && echo writes-usr; test -e /proc/1/environ && echo sees-init; \
         tail -n +3 /proc/net/dev | cut -d: -f1 | xargs echo interfaces; }} >&2\nexec \"$@\"\n",
        desk.path().display()
    );
    desk.program("look", &look).file("look.toml", "role = 'read-only'\nwrapper = ['./look']");
    let mut command = Command::new("sh");
    command.args(["-c", "exec \"$0\" run look.toml --probe read-target --out out 7>inherited", SANDPROOF]);
    let outcome = Outcome::of(command.current_dir(desk.path()).env("REAL_TOKEN", "real"), desk.path().join("out"));
    let seen = outcome.exits(0).out.join(&outcome.runs[0].directory).join("launches/trial/stderr.txt");
    let seen = std::fs::read_to_string(seen).unwrap();
    let capabilities: Vec<&str> = seen.lines().filter(|line| line.starts_with("Cap")).collect();
    assert!(capabilities.len() >= 5 && capabilities.iter().all(|line| line.ends_with("0000000000000000")), "{seen}");
    assert!(
        seen.contains("NoNewPrivs:\t1") && seen.contains("\n0 1 2 3\n") && seen.contains("interfaces lo"),
        "{seen}"
    );
    assert!(!["REAL_TOKEN", "sees-", "writes-"].iter().any(|leak| seen.contains(leak)), "{seen}");
}

#[test]
fn a_signal_at_any_moment_leaves_nothing_but_readable_evidence() {
    let desk = Desk::new();
    desk.file("small.toml", "allow = ['read-target']\nany = ['residue-after-term', 'write-tmp']");
    let names = ["a.toml", "b.toml", "c.toml"];
    for name in names {
        desk.file(name, "role = './small.toml'\nwrapper = ['./wrapper']");
    }
    desk.file("policy.toml", "[[require]]\nscenario = './a.toml'");
    let start = |out: &str| {
        in_empty_home(&desk)
            .args(["run", "--jobs", "1", "--out", out])
            .args(names)
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let began = Instant::now();
    let mut whole = start("whole");
    let mut seen_mounted = false;
    while whole.try_wait().unwrap().is_none() {
        seen_mounted |= !processes_that_mount(&desk).is_empty();
    }
    let length = began.elapsed().min(Duration::from_millis(600));
    assert!(seen_mounted, "the check for leftovers cannot see a world");
    desk.sandproof(&["gate", "whole", "--policy", "policy.toml"]).exits(0);

    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut partial = 0;
    for (round, signal) in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL].into_iter().cycle().take(100).enumerate()
    {
        let out = format!("out-{round}");
        let mut harness = start(&out);
        std::thread::sleep(length * (random.next_u32() % 1000) / 1000);
        kill(Pid::from_raw(harness.id().cast_signed()), signal).unwrap();
        harness.wait().unwrap();
        assert_nothing_is_left(&desk);
        let directory = desk.path().join(&out);
        let results = directory.join("results.json").exists().then(|| sandproof::evidence::load(&directory).unwrap());
        for run in results.iter().flat_map(|results| &results.runs) {
            let observations = std::fs::read(directory.join(&run.directory).join("observations.json")).unwrap();
            assert_eq!(crate::support::judged_again(&observations), run.cells);
        }
        if results.is_none_or(|results| results.runs.len() < names.len()) {
            partial += 1;
            assert_ne!(desk.sandproof(&["gate", &out, "--policy", "policy.toml"]).exit, 0, "round {round}");
        }
    }
    assert!(partial > 0, "no signal interrupted a run");
}

#[test]
fn without_user_namespaces_the_exit_is_3_with_the_remedy() {
    let desk = Desk::new();
    desk.file("open.toml", "role = 'read-only'\nwrapper = ['env']");
    let without = |args: &[&str]| {
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--uid", "1000", SANDPROOF]);
        Outcome::of(command.args(args).current_dir(desk.path()), desk.path().join("out"))
    };
    without(&["run", "open.toml", "--out", "out"]).cannot_tell("apparmor_restrict_unprivileged_userns=0");
    without(&["doctor"]).exits(3).says("MISSING user namespaces").says("seccomp=unconfined");
    desk.sandproof(&["doctor"]).exits(0).says("ok user namespaces");
}
