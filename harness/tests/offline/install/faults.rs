//! Installs that go wrong, with a stand-in for npm.

use super::machine::{INSTALL, Machine, NATIVE, assert_unable, ensure, mode, package, tree};
use rstest::rstest;
use sandproof::base::error::Exit;
use sandproof::install::Cache;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

#[test]
fn without_npm_an_exact_version_resolves_and_the_install_says_what_is_missing() {
    let machine = Machine::new();
    let resolved = machine.cache().resolve("tool", &package(NATIVE), &"1.0.0".parse().unwrap()).unwrap();
    assert_eq!(resolved, [semver::Version::new(1, 0, 0)]);
    assert_unable(&machine.ensure(NATIVE, "1.0.0").unwrap_err(), &["tool 1.0.0", "npm is not on PATH"]);
}

#[rstest]
#[case::fails_late("echo 'ENOSPC: no space left' >&2; exit 1", "no space left")]
#[case::is_killed("kill -s KILL $$", "SIGKILL")]
#[case::other_version(r#"echo '{"name": "tool", "version": "9.9.9"}' >node_modules/tool/package.json"#, "9.9.9")]
#[case::no_metadata(": >node_modules/tool/package.json", "installed nothing")]
fn a_failed_install_leaves_nothing_and_the_next_one_works(#[case] ending: &str, #[case] cause: &str) {
    let machine = Machine::with_npm(&format!("{INSTALL}{ending}"));
    assert_unable(&machine.ensure(NATIVE, "1.0.0").unwrap_err(), &[cause]);
    assert_eq!((machine.cached("entries"), machine.cached("stages")), (vec![], vec![]));
    machine.stand_in("npm", INSTALL);
    machine.ensure(NATIVE, "1.0.0").unwrap();
}

#[test]
fn a_slow_install_that_keeps_writing_outlasts_the_limit() {
    let mut machine = Machine::with_npm(&format!("for _ in 1 2 3 4 5 6 7 8; do echo; sleep 0.3; done{INSTALL}"));
    machine.set("SANDPROOF_INSTALL_TIMEOUT", "2");
    machine.ensure(NATIVE, "1.0.0").unwrap();
}

#[test]
fn installs_at_once_fetch_once() {
    let machine = Machine::with_npm(&format!("sleep 0.2{INSTALL}"));
    let digests = std::thread::scope(|scope| {
        let installs: Vec<_> = (0..6).map(|_| scope.spawn(|| machine.ensure(NATIVE, "1.0.0").unwrap())).collect();
        installs.into_iter().map(|install| install.join().unwrap().digest).collect::<Vec<_>>()
    });
    assert_eq!(digests, vec![sandproof::base::digest::of_bytes("program tool@1.0.0\n"); 6]);
    assert_eq!(machine.calls(), 1);
}

/// The test starts itself again as the process to kill. The stand-in and its child hold a pipe open while they live.
#[test]
fn a_killed_install_leaves_no_process_and_its_stage_is_swept() {
    if std::env::var_os("LIFE_SIGN").is_some() {
        ensure(&Cache::open().unwrap(), NATIVE, "1.0.0").unwrap();
        return;
    }
    let mut machine =
        Machine::with_npm(&format!("{INSTALL}exec >\"$LIFE_SIGN\"\n(sleep 60; echo survived) &\necho; wait"));
    machine.set("LIFE_SIGN", machine.path("pipe"));
    nix::unistd::mkfifo(&machine.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut installer = Command::new(std::env::current_exe().unwrap());
    installer.arg("a_killed_install_leaves_no_process").env_clear().envs(&machine.variables).stdout(Stdio::null());
    let mut installer = installer.spawn().unwrap();
    let mut life_sign = BufReader::new(File::open(machine.path("pipe")).unwrap());
    life_sign.read_line(&mut String::new()).unwrap();

    machine.cache().sweep().unwrap();
    assert_eq!(machine.cached("stages").len(), 1, "a live install keeps its stage");
    installer.kill().unwrap();
    installer.wait().unwrap();
    let mut last_words = String::new();
    life_sign.read_to_string(&mut last_words).unwrap();
    assert_eq!(last_words, "");
    assert!(machine.cached("entries").is_empty());

    machine.stand_in("npm", INSTALL);
    machine.ensure(NATIVE, "1.0.0").unwrap();
    assert!(machine.cached("stages").is_empty());
}

#[rstest]
#[case::missing(|tree: &Path| fs::remove_file(tree.join("helper")), "helper is missing")]
#[case::truncated(|tree: &Path| fs::write(tree.join("bin/tool"), ""), "bin/tool has changed")]
#[case::same_size(|tree: &Path| fs::write(tree.join("helper"), "HELPER\n"), "helper has changed")]
#[case::added(|tree: &Path| fs::write(tree.join("extra"), ""), "extra was added")]
#[case::mode(|tree: &Path| fs::set_permissions(tree.join("helper"), tree.metadata()?.permissions()), "helper has changed")]
#[case::no_tree(|tree: &Path| fs::remove_dir_all(tree), "cannot be read")]
#[case::record(|tree: &Path| fs::write(tree.with_file_name("record.json"), "{"), "record.json")]
fn a_damaged_entry_is_installed_again(#[case] damage: fn(&Path) -> std::io::Result<()>, #[case] cause: &str) {
    let machine = Machine::with_npm(INSTALL);
    let first = machine.ensure(NATIVE, "1.0.0").unwrap();
    damage(tree(&first)).unwrap();
    let said = Mutex::new(String::new());
    let progress = |text: &str| said.lock().unwrap().push_str(text);
    let second = machine.cache().ensure("tool", &package(NATIVE), &first.version, &progress).unwrap();
    assert!(said.lock().unwrap().contains(cause), "{said:?}");
    assert_eq!(fs::read_to_string(tree(&second).join("helper")).unwrap(), "helper\n");
    assert_eq!((machine.calls(), second.digest), (2, first.digest));
}

#[test]
fn a_damaged_entry_in_use_is_refused() {
    let machine = Machine::with_npm(INSTALL);
    let running = machine.cache();
    let installed = ensure(&running, NATIVE, "1.0.0").unwrap();
    fs::write(tree(&installed).join("helper"), "").unwrap();
    assert_unable(&machine.ensure(NATIVE, "1.0.0").unwrap_err(), &["damaged", "a running sandproof"]);
    assert!(tree(&installed).join("bin/tool").exists());
}

#[test]
fn a_cache_that_was_archived_and_moved_is_still_sound() {
    let mut machine = Machine::with_npm(INSTALL);
    machine.ensure(NATIVE, "1.0.0").unwrap();
    fs::create_dir(machine.path("moved")).unwrap();
    let mut pipe = Command::new("sh");
    pipe.args(["-c", "tar -c --format=gnu -C \"$0\" . | tar -xp -C \"$1\""]);
    assert!(pipe.arg(machine.cache().root()).arg(machine.path("moved")).status().unwrap().success());
    machine.set("SANDPROOF_CACHE", machine.path("moved"));
    machine.ensure(NATIVE, "1.0.0").unwrap();
    assert_eq!(machine.calls(), 1);
}

#[test]
fn anyone_can_read_an_install_and_only_the_program_gains_an_execute_bit() {
    let machine = Machine::with_npm(&format!("umask 077{INSTALL}chmod 4700 node_modules/tool/package.json"));
    let installed = machine.ensure(NATIVE, "1.0.0").unwrap();
    let modes = ["", "bin", "bin/tool", "helper", "package.json"].map(|name| mode(&tree(&installed).join(name)));
    assert_eq!(modes, [0o755, 0o755, 0o755, 0o644, 0o755]);
}

#[test]
fn bad_settings_name_their_variable() {
    let mut machine = Machine::with_npm(INSTALL);
    machine.set("SANDPROOF_CACHE", machine.write("a file", ""));
    assert_unable(&machine.ensure(NATIVE, "1.0.0").unwrap_err(), &["a file", "SANDPROOF_CACHE"]);
    machine.set("SANDPROOF_INSTALL_TIMEOUT", "soon");
    let error = Cache::with_environment(machine.variables.clone()).err().unwrap();
    assert!(error.exit == Exit::Usage && error.message.contains("SANDPROOF_INSTALL_TIMEOUT"), "{error}");
}

#[test]
fn the_cache_lies_in_the_xdg_cache_by_default() {
    let mut machine = Machine::new();
    machine.set("SANDPROOF_CACHE", "");
    machine.set("XDG_CACHE_HOME", "relative");
    assert!(machine.cache().root().ends_with("home/.cache/sandproof"));
    machine.set("XDG_CACHE_HOME", machine.path("xdg"));
    assert!(machine.cache().root().ends_with("xdg/sandproof"));
}

#[test]
fn a_runtime_that_cannot_be_had_is_named() {
    let machine = Machine::with_npm(INSTALL);
    let table = format!("{NATIVE}\nnode = '22.19'");
    let failure = || machine.ensure(&table, "1.0.0").unwrap_err();
    assert_unable(&failure(), &["needs node 22.19 or later", "no node is on PATH", "install micromamba"]);
    machine.stand_in("node", r#"echo '{"version": "22.18.0", "program": "/usr/bin/node", "maps": ""}'"#);
    assert_unable(&failure(), &["/usr/bin/node is 22.18.0", "install micromamba"]);
    machine.stand_in("micromamba", "echo \"no match: $*\" >&2; exit 1");
    assert_unable(
        &failure(),
        &["conda-forge gave none", "--override-channels --channel conda-forge", "nodejs>=22.19,<23"],
    );
}
