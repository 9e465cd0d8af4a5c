//! The order of the modules, as `docs/development.md` gives it.

use crate::support::PROJECT;
use regex::Regex;
use std::path::{Path, PathBuf};

/// A module uses only those on earlier lines.
const ORDER: [&[&str]; 9] = [
    &["base"],
    &["catalog", "install"],
    &["protocol"],
    &["plan", "world", "judge"],
    &["evidence"],
    &["run"],
    &["report", "release", "launch", "check", "actions"],
    &["cli", "entry"],
    &["live"],
];

/// Each source file with its module and its text.
fn sources() -> Vec<(String, PathBuf, String)> {
    let mut found = Vec::new();
    for root in ["harness", "probes"].map(|name| Path::new(PROJECT).join(name)) {
        for path in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
            let top = path.strip_prefix(&root).unwrap().iter().next().unwrap_or_default().to_str().unwrap();
            let module = top.trim_end_matches(".rs").to_owned();
            if path.extension().is_some_and(|ending| ending == "rs") && !["tests", "lib", "main"].contains(&&*module) {
                found.push((module, path.clone(), std::fs::read_to_string(&path).unwrap()));
            }
        }
    }
    found
}

fn line_of(module: &str) -> usize {
    ORDER
        .iter()
        .position(|line| line.contains(&module))
        .unwrap_or_else(|| panic!("`{module}` has no place in the order"))
}

#[test]
fn a_module_uses_only_those_above_it() {
    let (path_start, name) =
        (Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap(), Regex::new(r"(?:^|[{,]\s*)(\w+)").unwrap());
    let inner_group = Regex::new(r"::\{[^{}]*\}").unwrap();
    let mut uses = 0;
    for (module, path, text) in sources() {
        let is_top = path.parent().unwrap().ends_with("harness") || path.ends_with(format!("{module}/mod.rs"));
        let code = text.split("#[cfg(test)]").next().unwrap();
        assert!(
            !code.contains(if is_top { "super::" } else { "super::super::" }),
            "{} goes round the order",
            path.display()
        );
        for found in path_start.captures_iter(&text) {
            for used in name.captures_iter(&inner_group.replace_all(&found[1], "")) {
                uses += 1;
                assert!(
                    used[1] == module || line_of(&used[1]) < line_of(&module),
                    "{} uses {}",
                    path.display(),
                    &used[1]
                );
            }
        }
    }
    assert!(uses > 100, "the scan found only {uses} uses");
}

#[test]
fn only_the_settling_function_makes_a_cell_held() {
    let makes_it = Regex::new(r"(?:=>|[^=!]=|verdict:) Verdict::Held").unwrap();
    let is_product = |path: &Path| !path.parent().unwrap().ends_with("tests");
    let makers: Vec<PathBuf> = sources()
        .into_iter()
        .filter(|(_, path, text)| is_product(path) && makes_it.is_match(text))
        .map(|(_, path, _)| path)
        .collect();
    assert_eq!(makers, [Path::new(PROJECT).join("harness/judge/settle.rs")]);
}

#[test]
fn no_source_file_names_a_probe() {
    // These are also words of the file formats.
    let is_keyword = |id: &str| ["resume", "commands", "works"].contains(&id);
    let probes = sandproof::catalog::Catalog::shipped().unwrap().probes;
    // The actions are commands that probes call, and some are named after theirs.
    let counts = |module: &str, path: &Path| module != "actions" && !path.parent().unwrap().ends_with("tests");
    for (_, path, text) in sources().into_iter().filter(|(module, path, _)| counts(module, path)) {
        let code = text.split("#[cfg(test)]").next().unwrap();
        let named =
            probes.iter().map(|probe| probe.id()).find(|id| !is_keyword(id) && code.contains(&format!("\"{id}\"")));
        assert_eq!(named, None, "{}", path.display());
    }
}

#[test]
fn the_manual_gives_this_order() {
    let manual = std::fs::read_to_string(format!("{PROJECT}/docs/development.md")).unwrap();
    let (_, drawing) = manual.split_once("```text\n").unwrap();
    let lines: Vec<Vec<&str>> =
        drawing.split_once("```").unwrap().0.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(lines, ORDER);
}
