//! Each weak recipe shows the breaches that it lists.

use crate::support::Desk;
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::catalog::Scenario;
use std::path::PathBuf;

#[rstest]
fn shows_its_breaches(#[files("scenarios/weak/*.toml")] file: PathBuf) {
    let name = file.file_stem().unwrap().to_str().unwrap();
    let breaches = Scenario::load(name).unwrap().file.breaches;
    let probes: Vec<&str> = breaches.iter().map(|cell| cell.split('/').next().unwrap()).collect();
    assert!(!probes.is_empty(), "{name} lists no breach");
    let desk = Desk::new();
    let outcome = desk.probes(name, &probes);
    outcome.exits(1);
    for cell in &breaches {
        let fails = outcome.cells(cell).iter().any(|cell| matches!(cell.verdict, Verdict::Breach | Verdict::Blocked));
        assert!(fails, "{name} should fail {cell}:\n{}", outcome.said);
    }
}
