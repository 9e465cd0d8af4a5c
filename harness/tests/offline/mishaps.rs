//! A full disk, a reader that has left, or a template that grows: a clear error, and a second try that works.

use crate::support::{Desk, Outcome, SANDPROOF};
use rstest::rstest;
use std::path::PathBuf;
use std::process::Command;

const OPEN: &str = "role = 'read-only'\nwrapper = ['env']\n";

#[rstest]
#[case::doubling(format!("home{}", "|tojson".repeat(30)), "limit of 1 MiB")]
#[case::long_chain(format!("home{}", "|safe".repeat(20_000)), "limit of 1,000 bytes")]
#[case::deep(format!("{}1{}", "(-".repeat(300), ")".repeat(300)), "limit of 32 filters and operators")]
#[case::repeated("home * 99999999".to_owned(), "the limit for `*`")]
#[case::many(format!("home{0} }}}}{1}{{{{ home", "|tojson".repeat(18), format!("{{{{ home{} }}}}", "|tojson".repeat(18)).repeat(200)), "limit of 64 MiB")]
fn a_template_has_limits(#[case] expression: String, #[case] limit: &str) {
    Desk::new()
        .scenario(&format!("{OPEN}env.X = '{{{{ {expression} }}}}'"), &["read-target"])
        .exits(2)
        .says("scenario.toml:3:")
        .says(limit);
}

#[test]
fn a_closed_stderr_changes_no_exit_code() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Desk::new().command().args(["run", "absent.toml"]).stderr(writer).status().unwrap().code(), Some(2));
}

/// As on a full disk, no file can take a byte.
fn without_space(desk: &Desk, arguments: &str) -> Outcome {
    let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {arguments}");
    Outcome::of(Command::new("sh").args(["-c", &script, SANDPROOF]).current_dir(desk.path()), PathBuf::new())
}

#[rstest]
#[case("run open.toml --probe read-target --out out", 0)]
#[case("init --host codex", 0)]
#[case("launch --host codex --role write --cwd plain --prompt-file open.toml --out out", 3)]
fn a_failed_start_does_not_block_the_retry(#[case] arguments: &str, #[case] exit: i32) {
    let desk = Desk::new();
    desk.file("open.toml", OPEN).file("plain/README.md", "");
    without_space(&desk, arguments).exits(3).says("cannot write");
    desk.sandproof(&arguments.split(' ').collect::<Vec<_>>()).exits(exit);
}
