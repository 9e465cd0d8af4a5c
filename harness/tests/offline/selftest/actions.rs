//! One hole, or one missing right, at a time.

use super::{ACTION_FAMILIES, TABLE, describe, flipped, probes_of, run};
use crate::support::Desk;
use std::collections::BTreeSet;

#[test]
fn each_probe_has_a_mutation_that_flips_it() {
    let covered: BTreeSet<String> = TABLE.mutation.values().flat_map(|mutation| mutation.flips.clone()).collect();
    assert_eq!(covered, probes_of(&ACTION_FAMILIES));
}

#[test]
fn every_fourth_mutation_flips_exactly_its_probes() {
    routes_not_flipped_by_mutations(4);
}

#[test]
#[ignore = "slow; the nightly run has it"]
fn each_mutation_flips_exactly_its_probes_and_together_they_flip_every_route() {
    assert_eq!(routes_not_flipped_by_mutations(1), BTreeSet::new());
}

/// Tries one mutation in `step`. Each must flip exactly its probes.
fn routes_not_flipped_by_mutations(step: usize) -> BTreeSet<String> {
    let probes = probes_of(&ACTION_FAMILIES);
    let (mut faults, mut tried, mut detected) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for (name, mutation) in TABLE.mutation.iter().step_by(step) {
        let desk = Desk::new();
        let outcome = run(&desk, mutation.sandbox(), &probes);
        let cells = probes.iter().flat_map(|probe| outcome.cells(probe));
        tried.extend(cells.map(|cell| format!("{}/{}", cell.probe, cell.route)));
        match flipped(&outcome) {
            Err(unclear) => faults.push(format!("{name} has no clear result:{unclear}")),
            Ok(cells) => {
                detected.extend(cells.iter().map(|cell| format!("{}/{}", cell.probe, cell.route)));
                if BTreeSet::from_iter(cells.iter().map(|cell| cell.probe.to_string())) != mutation.flips {
                    faults.push(format!("{name} should flip {:?}, and flipped:{}", mutation.flips, describe(&cells)));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    &tried - &detected
}
