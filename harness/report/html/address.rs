//! Addresses within the page. They are made of names, so they stay as the report grows, and need no escaping.

use super::spool::Head;
use crate::catalog::distinctions;
use crate::evidence::Run;
use crate::evidence::change::CellKey;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::collections::HashSet;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// "reviewer,clone/codex@0.177.4" for each. A later run of the same names also has its start: "…,20270102T101500Z".
pub fn of_runs(heads: &[Head]) -> Vec<String> {
    let mut earliest_first: Vec<usize> = (0..heads.len()).collect();
    earliest_first.sort_by_key(|at| &heads[*at].run.started);
    let (mut addresses, mut taken) = (vec![String::new(); heads.len()], HashSet::new());
    for at in earliest_first {
        let run = &heads[at].run;
        let mut address = by_names(run);
        if taken.contains(&address) {
            address += &format!(",{}", encoded(&run.started.replace(['-', ':'], "")));
        }
        let stem = address.clone();
        for copy in 2.. {
            if taken.insert(address.clone()) {
                break;
            }
            address = format!("{stem},{copy}");
        }
        addresses[at] = address;
    }
    addresses
}

fn by_names(run: &Run) -> String {
    let distinctions = distinctions(&run.layout, run.drive);
    let names = [encoded(&run.scenario)].into_iter().chain(distinctions.iter().map(|name| encoded(name)));
    let version = if run.version.is_empty() { String::new() } else { format!("@{}", encoded(&run.version)) };
    format!("{}/{}{version}", names.collect::<Vec<_>>().join(","), encoded(&run.host))
}

/// "write-target/shell", which follows the run's address after a slash.
pub fn of_cell(CellKey { probe, route, ordinal }: CellKey) -> String {
    let copy = if ordinal > 1 { format!(",{ordinal}") } else { String::new() };
    format!("{}/{}{copy}", encoded(probe), encoded(route))
}

/// "can-it-change-my-git", likewise.
pub fn of_question(ask: &str) -> String {
    encoded(&format!("can it {ask}").replace(' ', "-"))
}

fn encoded(name: &str) -> String {
    utf8_percent_encode(name, ENCODED).to_string()
}
