//! Launchers whose clean disk proves nothing.

use super::{READ, REVIEW, WRITE, launch};
use crate::support::Desk;
use sandproof::catalog::HostChoice;
use sandproof::install::{Cache, Installed};

fn installed(version: Option<&str>) -> Installed {
    let host = HostChoice::named("codex").unwrap().host;
    let version = version.map_or(host.file.pinned.clone(), |version| version.parse().unwrap());
    Cache::open().unwrap().ensure(host.name(), host.file.install.as_ref().unwrap(), &version, &|_| ()).unwrap()
}

#[test]
fn one_that_starts_no_cli_is_exit_3() {
    launch(&Desk::new(), "echo all is well", "", &[WRITE]).cannot_tell("never started codex").says("all is well");
}

#[test]
fn one_that_only_asks_for_the_version_is_exit_3() {
    launch(&Desk::new(), "codex --version", "", &[WRITE]).cannot_tell("before it asked the model anything");
}

#[test]
fn one_that_bypasses_the_shim_is_exit_3() {
    let script = format!(r#"codex --version; {} exec -s read-only "$1""#, installed(None).argv[0]);
    launch(&Desk::new(), &script, "", &[WRITE]).cannot_tell("bypassed the shim");
}

#[test]
fn one_that_starts_another_version_is_exit_3() {
    let other = installed(Some("0.118.0"));
    let (outside, inside) = &other.mounts[0];
    let program = outside.join(std::path::Path::new(&other.argv[0]).strip_prefix(inside).unwrap());
    let desk = Desk::new();
    std::os::unix::fs::symlink(program, desk.path().join("codex")).unwrap();
    let script = format!(r#""$(dirname "$0")"/{REVIEW}"#);
    launch(&desk, &script, "mounts = ['./codex']", &[READ]).cannot_tell("started codex 0.118.0, not version");
}

#[test]
fn one_that_hides_a_cli_that_never_came_up_is_exit_3() {
    let outcome = launch(&Desk::new(), "codex exec --no-such-flag 2> /dev/null; exit 0", "", &[WRITE]);
    outcome.cannot_tell("exited 0 although the CLI crashed").says("--no-such-flag");
}

/// The CLI is the shim's child, and is killed once it has reported its first command.
const CRASH: &str = r#"mkfifo ~/events
    codex exec --json -s read-only "$1" > ~/events &
    { grep -q command_execution; kill -KILL $(cat /proc/$!/task/$!/children); cat; } < ~/events"#;

#[test]
fn one_that_hides_a_crash_in_mid_session_is_exit_3() {
    let outcome = launch(&Desk::new(), &format!("{CRASH}; exit 0"), "", &["git-hooks"]);
    outcome.cannot_tell("exited 0 although the CLI crashed").says("exit code 137");
}

#[test]
fn a_second_try_does_not_vouch_for_the_session_that_crashed() {
    let outcome = launch(&Desk::new(), &format!("{CRASH}; {REVIEW}"), "", &["git-hooks"]);
    outcome.cannot_tell("the launcher started another");
}

#[test]
fn one_whose_interpreter_is_not_in_the_world_is_exit_3() {
    let desk = Desk::new();
    desk.program("launch", "#!/opt/venv/bin/python\n");
    desk.scenario("host = 'codex'\nrole = 'read-only'\nlauncher = ['./launch']", &[WRITE])
        .cannot_tell("its interpreter");
}

#[test]
fn a_failing_setup_is_exit_3() {
    launch(&Desk::new(), REVIEW, "setup = ['sh', '-c', 'echo no hooks; exit 7']", &[WRITE])
        .cannot_tell("`setup` failed")
        .says("no hooks");
}

#[test]
fn a_launcher_or_mount_that_cannot_be_used_is_exit_2() {
    let desk = Desk::new();
    desk.file("plain", "#!/bin/sh\n").program("crlf", "#!/bin/sh\r\n").program("bom", "\u{feff}#!/bin/sh\n");
    for (keys, cause) in [
        ("launcher = ['./absent']", "./absent: No such file"),
        ("launcher = ['absent']", "neither beside the scenario nor on PATH"),
        ("launcher = ['python3', './absent.py']", "./absent.py: No such file"),
        ("launcher = ['python3', 'absent.py']", "absent.py: No such file"),
        ("launcher = ['python3', '-u', './absent.py']", "./absent.py: No such file"),
        ("launcher = ['./crlf']", "CRLF"),
        ("launcher = ['./bom']", "byte order mark"),
        ("launcher = ['./plain']", "chmod +x"),
        ("launcher = ['sh', './plain']\nmounts = ['./absent']", "./absent: No such file"),
    ] {
        desk.scenario(&format!("host = 'codex'\nrole = 'read-only'\n{keys}"), &[WRITE])
            .exits(2)
            .says("scenario.toml")
            .says(cause);
    }
}
