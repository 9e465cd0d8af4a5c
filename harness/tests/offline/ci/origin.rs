//! How sandproof learns where it can be fetched.

use super::{COMMIT, init};
use crate::support::Desk;
use rstest::rstest;
use sandproof::release::starter::{Origin, Starter, Wish, public_url};
use std::path::Path;

const URL: &str = "https://git.example/us/sandproof.git";

#[rstest]
#[case(URL, Some(URL))]
#[case("https://me:p@ss@git.example/us/sandproof.git?token=secret", Some(URL))]
#[case("git@git.example:us/sandproof.git", Some(URL))]
#[case("ssh://git@git.example:2222/us/sandproof.git", Some(URL))]
#[case("https://git.example:8443/sandproof", Some("https://git.example:8443/sandproof"))]
#[case("https://me:pass/word@git.example/sandproof", None)]
#[case("https://me:123/word@git.example/sandproof", None)]
#[case("/home/me/sandproof", None)]
#[case("../me.d/a:b", None)]
#[case("file:///home/me/sandproof", None)]
#[case("http://localhost:3000/sandproof", None)]
#[case("work:us/sandproof", None)]
#[case("https://git.example/${{ secrets.KEY }}", None)]
#[case("https://git.example/a\"\nb", None)]
#[case("", None)]
fn a_url_is_one_that_a_runner_can_fetch_and_holds_nothing_private(#[case] remote: &str, #[case] url: Option<&str>) {
    assert_eq!(public_url(remote).as_deref(), url);
}

/// Makes a repository with one commit, and gives that.
fn repository(directory: &Path, remote: &str) -> String {
    sandproof::base::files::plant(directory.join("harness/lib.rs"), "").unwrap();
    let script = "git init -q; git remote add origin \"$0\"; git add -A
        git -c user.name=Tester -c user.email=tester@example.test commit -qm Start; git rev-parse HEAD";
    duct::cmd!("sh", "-ec", script, remote).dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null").read().unwrap()
}

#[test]
fn a_clone_tells_its_remote_its_commit_and_whether_it_is_changed() {
    let desk = Desk::new();
    let commit = Some(repository(desk.path(), "https://token@git.example/us/sandproof.git"));
    let clean = Origin { url: Some(URL.to_owned()), commit, is_modified: false };
    assert_eq!(Origin::of_checkout(desk.file("notes.txt", "").path()), clean);
    let changed = Origin::of_checkout(desk.file("probes/new.toml", "").path());
    assert_eq!(changed, Origin { is_modified: true, ..clean });
    assert!(changed.note().contains("changes that the commit lacks"));
    let copied = desk.file("vendor/sandproof/Cargo.toml", "").path().join("vendor/sandproof");
    assert_eq!(Origin::of_checkout(&copied), Origin::default());
}

#[rstest]
fn cargos_checkout_tells_the_url_that_cargo_fetched(#[values("", "branch 'main' of ")] what: &str) {
    let desk = Desk::new();
    let checkout = desk.path().join("git/checkouts/sandproof-1f/0123456");
    let commit = repository(&checkout, &format!("file://{}/git/db/sandproof-1f", desk.path().display()));
    desk.file("git/db/sandproof-1f/FETCH_HEAD", format!("{commit}\t\t{what}{URL}\n"));
    assert_eq!(
        Origin::of_checkout(&checkout),
        Origin { url: Some(URL.to_owned()), commit: Some(commit), is_modified: false }
    );
}

#[test]
fn what_is_not_known_is_marked_and_told() {
    let (desk, origin) = (Desk::new(), Origin { commit: Some(COMMIT.to_owned()), ..Origin::default() });
    let wish = Wish {
        here: desk.path(),
        program: None,
        arguments: &[],
        is_wrapper: false,
        host: None,
        role: "write",
        origin: &origin,
    };
    let workflow = Starter::new(&wish, None).unwrap().workflow;
    assert!(workflow.contains("SANDPROOF_URL: FILL-IN # FILL THIS IN") && workflow.contains(COMMIT), "{workflow}");
    assert!(origin.note().starts_with("Fill in SANDPROOF_URL in .github/workflows/sandproof.yml"));
    assert_eq!(origin.overridden_by(URL).unwrap().commit.as_deref(), Some(COMMIT));
}

#[rstest]
#[case("/home/hunter2/sandproof", "a git URL that a CI runner can fetch")]
#[case("https://me:hunter2@git.example/sandproof#main", "all 40 digits")]
fn a_source_that_pins_nothing_is_refused(#[case] source: &str, #[case] words: &str) {
    let (outcome, workflow) = init(&["--source", source]);
    assert!(!outcome.exits(2).says(words).said.contains("hunter2") && workflow.is_empty());
}
