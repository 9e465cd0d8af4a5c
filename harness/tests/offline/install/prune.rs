//! `sandproof cache list` and `sandproof cache prune`.

use super::machine::{INSTALL, Machine, NATIVE, ensure, tree};
use std::fs;
use std::time::{Duration, SystemTime};

fn cache(machine: &Machine, arguments: &[&str]) -> String {
    let output = machine.sandproof(&[&["cache"], arguments].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn machine_with(versions: &[&str]) -> Machine {
    let machine = Machine::with_npm(INSTALL);
    versions.iter().for_each(|version| drop(machine.ensure(NATIVE, version).unwrap()));
    machine
}

fn versions(machine: &Machine) -> Vec<String> {
    machine.cache().list().unwrap().into_iter().map(|entry| entry.version).collect()
}

#[test]
fn by_default_the_old_and_the_damaged_go() {
    let machine = machine_with(&["1.2.0", "1.9.0", "1.10.0"]);
    for lock in machine.cached("locks") {
        let lock = fs::File::open(machine.cache().root().join("locks").join(lock)).unwrap();
        lock.set_modified(SystemTime::now() - Duration::from_secs(31 * 86_400)).unwrap();
    }
    machine.ensure(NATIVE, "1.10.0").unwrap();
    fs::remove_file(tree(&machine.ensure(NATIVE, "1.9.0").unwrap()).join("helper")).unwrap();

    let listed = cache(&machine, &["list"]);
    let expected = "tool 1.2.0       0 MB  used 31 days ago\n\
                    tool 1.9.0       0 MB  used today; DAMAGED: helper is missing\n\
                    tool 1.10.0      0 MB  used today\n";
    assert!(listed.starts_with(expected), "{listed}");
    assert!(cache(&machine, &["prune", "--dry-run"]).contains("would remove tool 1.2.0"));
    cache(&machine, &["prune", "--unused-for", "40"]);
    assert_eq!(versions(&machine), ["1.2.0", "1.10.0"]);
    cache(&machine, &["prune"]);
    assert_eq!(versions(&machine), ["1.10.0"]);
}

#[test]
fn named_versions_go_and_a_wrong_name_removes_nothing() {
    let machine = machine_with(&["1.0.0", "2.0.0", "3.0.0"]);
    let wrong = machine.sandproof(&["cache", "prune", "tool", "toll"]);
    assert_eq!(wrong.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&wrong.stderr).contains("did you mean `tool`"));
    cache(&machine, &["prune", "tool@..2.0.0"]);
    assert_eq!(versions(&machine), ["3.0.0"]);
}

#[test]
fn what_is_in_use_or_not_ours_stays() {
    let machine = machine_with(&["1.0.0", "2.0.0"]);
    let strangers =
        ["entries/diary/day", "stages/plans/act"].map(|name| machine.write(&format!("the cache é/{name}"), ""));
    let running = machine.cache();
    ensure(&running, NATIVE, "2.0.0").unwrap();
    assert!(cache(&machine, &["prune", "--all", "--dry-run"]).contains("kept tool 2.0.0"));
    assert!(cache(&machine, &["prune", "--all"]).contains("kept tool 2.0.0: a running sandproof uses it"));
    assert_eq!(versions(&machine), ["2.0.0"]);
    drop(running);
    cache(&machine, &["prune", "--all"]);
    assert!(versions(&machine).is_empty() && strangers.iter().all(|file| file.exists()));
}

#[test]
fn looking_at_no_cache_makes_none() {
    let machine = Machine::new();
    assert!(cache(&machine, &["list"]).starts_with("0 MB in "));
    assert_eq!(cache(&machine, &["prune"]), "freed 0 MB\n");
    assert!(!machine.cache().root().exists());
}
