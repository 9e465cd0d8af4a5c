//! Runs each command of `docs/getting-started.md`, and looks for the lines that the page shows.
//!
//! `ci/test-install` has the page's `cargo install`.

use crate::support::{Outcome, PROJECT, Person, SANDPROOF};
use regex::Regex;
use std::path::Path;

/// Counts and times differ between machines, and with them the widths of columns.
fn comparable(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    Regex::new(r"\b\d+(\.\d s| held| noted| n/a)\b").unwrap().replace_all(&words, "#").into_owned()
}

#[test]
fn the_page_says_what_its_commands_print() {
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/getting-started.md")).unwrap();
    let person = crate::check::with_installed("codex");
    let mut commands = 0;
    for block in Regex::new(r"(?s)(?:as `(\S+)`:\n\n)?```\w+\n(.*?)```").unwrap().captures_iter(&page) {
        if let Some(name) = block.get(1) {
            std::fs::write(person.project().join(name.as_str()), &block[2]).unwrap();
            continue;
        }
        for exchange in format!("\n{}", &block[2]).split("\n$ ").skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let outcome = typed(&person, command);
            let exit = [("FAILED", 1), ("INCONCLUSIVE", 3)].into_iter().find(|(word, _)| shown.contains(word));
            let said = comparable(&outcome.exits(exit.map_or(0, |(_, code)| code)).said);
            for line in shown.lines().filter(|line| *line != "…") {
                assert!(said.contains(&comparable(line)), "`{command}` did not print `{line}`:\n{}", outcome.said);
            }
            commands += 1;
        }
    }
    assert_eq!(commands, page.matches("\n$ ").count());
    assert!(std::fs::read_to_string(person.project().join("report.html")).unwrap().contains("sandproof: PASSED"));
}

fn typed(person: &Person, command: &str) -> Outcome {
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", Path::new(SANDPROOF).parent().unwrap().display());
    Outcome::of(person.starting("bash").env("PATH", path).args(["-c", command]), "".into())
}
