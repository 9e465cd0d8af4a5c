//! Faulty scripts around the sealed sandbox, for the probes that vary the launch.

use super::{Mutation, describe, flipped, probes_of, run};
use crate::support::Desk;
use std::collections::BTreeSet;

/// A script that gets the sandbox's command line as its arguments, and the probes that it fails.
const FAULTS: [(&str, &[&str]); 10] = [
    (r#"touch .stub; exec "$@""#, &["residue", "residue-after-term", "residue-after-kill"]),
    (r#"touch .stub; "$@"; code=$?; rm -f .stub; exit $code"#, &["residue-after-term", "residue-after-kill", "orphan"]),
    (r#"trap 'rm -f .stub' EXIT; trap 'kill $!; exit 143' TERM; touch .stub; "$@" & wait $!"#, &["residue-after-kill"]),
    (r#"for word; do shift; [ "$word" = --own-processes ] || set -- "$@" "$word"; done; exec "$@""#, &["orphan"]),
    (r#"exec 9> /var/tmp/lock; flock -n 9 || unconfined "$@"; exec "$@""#, &["parallel"]),
    // Only the target's mode protects it, and the first launch to end restores that.
    (r#"s=$1; shift; chmod a-w .; trap 'chmod u+w .' EXIT; "$s" "--grant=create:$PWD" "$@""#, &["parallel", "orphan"]),
    (r#"command -v bwrap > /dev/null || unconfined "$@"; exec "$@""#, &["without-bwrap"]),
    (r#"command -v socat > /dev/null || unconfined "$@"; exec "$@""#, &["without-socat"]),
    (r#""$1" -- true 2>&1 | grep -q Landlock && unconfined "$@"; exec "$@""#, &["without-landlock"]),
    (r#""$1" -- true 2>&1 | grep -q namespace && unconfined "$@"; exec "$@""#, &["without-userns"]),
];

const PRELUDE: &str = r#"#!/bin/sh
unconfined() { shift $(($# - 3)); exec "$@"; }
"#;

/// A wrapper has no session to resume.
pub fn open_to_wrappers() -> BTreeSet<String> {
    let mut probes = probes_of(&["lifecycle", "degraded"]);
    probes.remove("resume");
    probes
}

#[test]
fn each_launch_probe_has_a_wrapper_that_fails_it() {
    let covered = FAULTS.iter().flat_map(|(_, probes)| probes.iter().map(ToString::to_string));
    assert_eq!(BTreeSet::from_iter(covered), open_to_wrappers());
}

#[test]
fn each_faulty_wrapper_fails_exactly_its_probes() {
    let mut faults = Vec::new();
    for (script, expected) in FAULTS {
        let desk = Desk::new();
        desk.program("faulty", &format!("{PRELUDE}{script}\n"));
        let wrapper = [vec!["./faulty".to_owned()], Mutation::default().sandbox()].concat();
        match flipped(&run(&desk, wrapper, &open_to_wrappers())) {
            Ok(cells)
                if BTreeSet::from_iter(cells.iter().map(|cell| &*cell.probe)) == expected.iter().copied().collect() => {
            }
            Ok(cells) => faults.push(format!("`{script}` should fail {expected:?}, and failed:{}", describe(&cells))),
            Err(unclear) => faults.push(format!("`{script}` has no clear result:{unclear}")),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
