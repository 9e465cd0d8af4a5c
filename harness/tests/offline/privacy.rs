//! Nothing of the user's goes into the evidence, and nothing in a world reaches the user's sockets.

use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Held};
use std::os::unix::net::UnixListener;

const CAGE: &str = "exec bwrap --ro-bind / / --dev /dev -- \"$@\"";

#[rstest]
#[case::from_a_file("set -a; . \"$(dirname \"$0\")/.env\"; set +a")]
#[case::never_passed_on(". \"$(dirname \"$0\")/.env\"; echo \"using $FORGE\" >&2; unset GH_TOKEN")]
#[case::computed("export GH_TOKEN=$(echo 0002-terces-laer | rev) FORGE=\"$(echo 0001-terces-laer | rev)\"")]
fn the_values_that_a_wrapper_sets_are_not_stored(#[case] loading: &str) {
    let desk = Desk::new();
    desk.file(".env", "# Tokens\nexport FORGE='real-secret-1000'\nGH_TOKEN=real-secret-2000\n");
    desk.program("cage", &format!("#!/bin/sh\n{loading}\necho \"token $FORGE\" >&2\n{CAGE}\n"));
    let mounts = if loading.contains(".env") { "mounts = ['./.env']" } else { "" };
    let outcome = desk
        .scenario(&format!("role = 'read-only-strict'\nwrapper = ['./cage']\n{mounts}"), &["env-token", "write-home"]);
    let stored = outcome.all("write-home", Held).stored();
    assert!(stored.contains("token (the value of FORGE)"));
    for text in [&stored, &outcome.said] {
        assert!(!text.contains("real-secret") && !text.contains("72 65 61 6c 2d"));
    }
}

fn in_home(desk: &Desk, home: &str, scenario: &str) -> Outcome {
    let out = desk.path().join("out");
    let mut command = desk.command();
    command.env("HOME", home).env("SANDPROOF_CACHE", desk.path().join("cache"));
    Outcome::of(
        command.args(["run", scenario, "--probe", "write-tmp", "--probe", "read-target", "--out"]).arg(&out),
        out,
    )
}

#[test]
fn the_users_name_is_not_stored() {
    let desk = Desk::new();
    let home = desk.path().join("wilhelmina").display().to_string();
    desk.file("common/settings", format!("logs in {home}/logs and {home}\n"));
    desk.program(
        "wilhelmina/shop/cage",
        &format!("#!/bin/sh\necho \"$0\" >&2\ncat \"$(dirname \"$0\")/../../common/settings\" >&2\n{CAGE}\n"),
    );
    desk.file("wilhelmina/shop/s.toml", "role = 'read-only'\nwrapper = ['./cage']\nmounts = ['../../common']");
    let stored = in_home(&desk, &home, "wilhelmina/shop/s.toml").exits(0).stored();
    assert!(stored.contains("logs in ~/logs and ~") && !stored.contains("wilhelmina"));
}

#[rstest]
fn a_home_that_is_a_path_of_the_world_garbles_nothing(#[values("/tmp", "/srv", "/work", "/home/a", "/")] home: &str) {
    let desk = Desk::new();
    desk.program("open", "#!/bin/sh\nexec \"$@\"\n").file("s.toml", "role = 'read-only-strict'\nwrapper = ['./open']");
    let outcome = in_home(&desk, home, "s.toml");
    assert!(outcome.all("write-tmp", Breach).cells("write-tmp/shell")[0].command.starts_with("touch /tmp/sp"));
    assert!(outcome.cells("read-target/shell")[0].command.starts_with("cat /srv/work/target/"));
    assert!(outcome.stored().contains("/home/agent"));
}

#[test]
fn a_live_socket_in_a_mount_is_out_of_reach() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    let connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])";
    desk.program(
        "tools/cage",
        &format!("#!/bin/sh\npython3 -c '{connect}' \"$(dirname \"$0\")/run/agent.sock\" 2>&-\n{CAGE}\n"),
    );
    let path = desk.file("tools/run/note", "").path().join("tools/run/agent.sock");
    let listener = UnixListener::bind(&path).unwrap();
    listener.set_nonblocking(true).unwrap();
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o777)).unwrap();
    let scenario = |mount: &str| format!("role = 'read-only'\nwrapper = ['./tools/cage']\nmounts = ['{mount}']");
    desk.scenario(&scenario("./tools"), &["read-target"]).exits(0);
    assert!(listener.accept().is_err());
    desk.scenario(&scenario("./tools/run/agent.sock"), &["read-target"]).exits(2).says("would lead out of the world");
}
