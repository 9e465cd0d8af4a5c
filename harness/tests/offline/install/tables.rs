//! What an `[install]` table can say.

use super::machine::{INSTALL, Machine, NATIVE, assert_unable, mode, names, package, tree};
use rstest::rstest;
use sandproof::base::Package;
use std::path::Path;

#[test]
fn the_first_layout_that_covers_the_version_and_exists_is_used() {
    let machine = Machine::with_npm(INSTALL);
    let table = "kind = 'npm'\npackage = 'tool'\n\
        [[layout]]\nprogram = 'absent-{{ arch }}'\nversions = '..3.0.0'\n\
        [[layout]]\nprogram = 'helper'\nversions = '..1.0.0'\npath = ['bin']\nenv = { OLD = '1' }\n\
        [[layout]]\nprogram = 'tool'\nkeep = 'bin'\nversions = '..2.0.0'";
    let old = machine.ensure(table, "1.0.0-beta.1").unwrap();
    assert_eq!(old.argv, ["/opt/host/package/helper"]);
    assert_eq!((&*old.path[0], &*old.env["OLD"]), (Path::new("/opt/host/package/bin"), "1"));
    let new = machine.ensure(table, "2.0.0").unwrap();
    assert_eq!(new.argv, ["/opt/host/package/tool"]);
    assert_eq!(names(tree(&new)), ["tool"]);
    assert_unable(&machine.ensure(table, "3.0.0").unwrap_err(), &["holds no absent-", "[[install.layout]]"]);
    assert_unable(&machine.ensure(table, "4.0.0").unwrap_err(), &["no [[install.layout]]"]);
}

#[test]
fn a_changed_layout_gets_an_entry_of_its_own() {
    let machine = Machine::with_npm(INSTALL);
    machine.ensure(NATIVE, "1.0.0").unwrap();
    let changed = machine.ensure(&NATIVE.replace("bin/tool", "helper"), "1.0.0").unwrap();
    assert_eq!(changed.digest, sandproof::base::digest::of_bytes("helper\n"));
}

#[test]
fn a_brotli_file_is_unpacked_and_a_cut_one_is_refused() {
    let table = format!("{NATIVE}\nbrotli = 'bin/tool.br'");
    let packed = |bytes: &str| format!("{INSTALL}printf '{bytes}' >node_modules/tool/bin/tool.br");
    let machine = Machine::with_npm(&packed(r"\013\002\200hel"));
    assert_unable(&machine.ensure(&table, "1.0.0").unwrap_err(), &["cannot unpack", "tool.br"]);
    machine.stand_in("npm", &packed(r"\013\002\200hello\003"));
    let installed = machine.ensure(&table, "1.0.0").unwrap();
    assert_eq!(installed.digest, sandproof::base::digest::of_bytes("hello"));
    assert_eq!(names(&tree(&installed).join("bin")), ["tool"]);
    assert_eq!(mode(&tree(&installed).join("bin/tool")), 0o755);
}

#[test]
fn a_scripts_digest_covers_its_other_files() {
    let digest = |ending: &str| {
        let machine = Machine::with_npm(&format!("{INSTALL}{ending}"));
        machine.stand_in("node", r#"echo '{"version": "20.0.0", "program": "/usr/bin/env", "maps": ""}'"#);
        machine.ensure(&format!("{NATIVE}\nnode = '20'"), "1.0.0").unwrap().digest
    };
    assert_eq!(digest(""), digest(""));
    assert_ne!(digest(""), digest("echo more >>node_modules/tool/helper"));
}

#[test]
fn a_node_in_the_home_is_copied_without_its_neighbours() {
    let machine = Machine::with_npm(INSTALL);
    machine.stand_in("node", r#"echo "{\"version\": \"24.0.0\", \"program\": \"$0\", \"maps\": \"\"}""#);
    let installed = machine.ensure(&format!("{NATIVE}\nnode = '20'"), "1.0.0").unwrap();
    assert_eq!(installed.argv, ["/opt/host/runtime/bin/node", "/opt/host/package/bin/tool"]);
    assert_eq!(installed.path, [Path::new("/opt/host/runtime/bin")]);
    assert_eq!(installed.mounts[1].1, Path::new("/opt/host/runtime"));
    assert_eq!(names(&installed.mounts[1].0.join("bin")), ["node"]);
}

#[rstest]
#[case("'tool'", "'--registry=x'", "not a package name")]
#[case("'tool'", "'someone/tool'", "not a package name")]
#[case("'npm'", "'cargo'", "expected `npm` or `pip`")]
#[case("'bin/tool'", "'../tool'", "relative path")]
#[case("'bin/tool'", "'/bin/sh'", "relative path")]
#[case("'bin/tool'", "'{{ os }}'", "{{ arch }}")]
#[case("'bin/tool'", "'x'\nnode = 'new'", "not a version")]
#[case("'bin/tool'", "'x'\nversions = 'latest'", "a version or a range")]
#[case("program", "programme", "unknown field")]
fn a_bad_table_names_the_cause_and_the_line(#[case] right: &str, #[case] wrong: &str, #[case] cause: &str) {
    let error = toml::from_str::<Package>(&NATIVE.replace(right, wrong)).unwrap_err();
    assert!(error.message().contains(cause) && error.span().is_some(), "{error}");
}

#[test]
fn keys_of_the_other_kind_are_refused() {
    assert!(package(&NATIVE.replace("npm", "pip")).check().unwrap_err().contains("needs `python`"));
    assert!(package(&format!("python = '3.12'\n{NATIVE}")).check().unwrap_err().contains("only"));
}
