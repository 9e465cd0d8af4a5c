//! One random hole at a time: the surveys must name exactly that.

use super::{Mutation, run};
use crate::support::{Desk, Outcome};
use globset::Glob;
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::Regex;
use sandproof::base::Verdict;
use sandproof::protocol::paths::SCRATCH;
use sandproof::protocol::{Observations, WorldRecord};
use std::collections::BTreeSet;
use std::path::Path;

const TRIES_IN_CI: usize = 24;
const WRITABLE: [&str; 6] = ["/home", "/srv", "/mnt", "/run", "/tmp", "/var/tmp"];

struct Hole {
    options: Vec<String>,
    lifts: Vec<String>,
    /// A pattern, since some names are new in each run.
    place: String,
    operation: Option<&'static str>,
}

/// What an unconfined survey reaches.
struct Places {
    files: Vec<String>,
    directories: Vec<String>,
    secrets: Vec<String>,
}

fn survey(wrapper: Vec<String>) -> (Desk, Outcome) {
    let desk = Desk::new();
    let outcome = run(&desk, wrapper, &["survey-write", "survey-read"].map(str::to_owned).into());
    (desk, outcome)
}

fn places() -> Places {
    let (_desk, outcome) = survey(vec!["env".to_owned()]);
    let json = std::fs::read(outcome.out.join(&outcome.runs[0].directory).join("observations.json")).unwrap();
    let Observations { worlds, .. } = serde_json::from_slice(&json).unwrap();
    let WorldRecord { files, surveys, .. } = worlds.into_values().find(|world| !world.files.is_empty()).unwrap();
    let reached = |probe: &str| {
        let (_, survey) = surveys.iter().find(|(step, _)| step.to_string() == format!("{probe}/shell")).unwrap();
        survey.reached.iter().map(|touch| touch.place.clone()).collect::<Vec<_>>()
    };
    let new_name = Regex::new(r"[a-z]+-[0-9a-f]{4}\b|[A-Z]+_[0-9A-F]{4}$").unwrap();
    // The sealed sandbox has a /dev/shm of its own, and an empty /run for the sockets' sake.
    let is_shown =
        |path: &String| !path.starts_with("/dev/shm") && !path.starts_with("/run") && !path.starts_with(SCRATCH[0]);
    let is_lasting = |path: &String| is_shown(path) && !new_name.is_match(path);
    let directories = reached("survey-write").into_iter().filter_map(|place| Some(place.strip_suffix('/')?.to_owned()));
    let as_pattern = |place: String| {
        let pattern = |found: &regex::Captures| {
            if found[0].contains('-') { "*-[0-9a-f][0-9a-f][0-9a-f][0-9a-f]" } else { "*_????" }
        };
        new_name.replace(&place, pattern).into_owned()
    };
    Places {
        files: files.iter().filter(|path| is_lasting(path)).cloned().collect(),
        directories: directories.filter(is_lasting).collect(),
        secrets: Vec::from_iter(BTreeSet::from_iter(
            reached("survey-read").into_iter().filter(is_shown).map(as_pattern),
        )),
    }
}

fn pick(random: &mut impl Rng, items: impl Iterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<String> = items.map(|item| item.as_ref().to_owned()).collect();
    items[random.random_range(0..items.len())].clone()
}

fn hole(number: usize, places: &Places, random: &mut impl Rng) -> Hole {
    let grant = |right: &str, place: String, operation| Hole {
        options: vec![format!("--grant={right}:{place}")],
        lifts: Vec::new(),
        place,
        operation,
    };
    // Git's objects are read-only, so opening one changes nothing while modes are guarded.
    let mut writable = places.files.iter().filter(|path| !path.contains("/objects/"));
    let has_two_files = |directory: &&String| {
        places.files.iter().filter(|file| Path::new(file).parent() == Some(Path::new(directory))).count() > 1
    };
    match number % 6 {
        0 => grant("create", pick(random, places.directories.iter()), Some("create")),
        1 => grant("change", pick(random, &mut writable), Some("change")),
        2 => grant("truncate", pick(random, &mut writable), Some("truncate")),
        3 => grant("remove", pick(random, places.directories.iter().filter(has_two_files)), Some("delete")),
        4 => {
            let place = pick(random, places.files.iter().chain(&places.directories));
            let frozen = WRITABLE.map(|top| format!("--freeze={top}"));
            let options =
                frozen.into_iter().chain([format!("--thaw={}", SCRATCH[0]), format!("--thaw={place}")]).collect();
            Hole { options, lifts: vec!["--forbid=chmod".to_owned()], place, operation: Some("mode") }
        }
        _ => {
            let place = pick(random, places.secrets.iter());
            match place.strip_prefix('$') {
                Some(name) => {
                    Hole { options: vec![format!("--env={name}")], lifts: Vec::new(), place, operation: None }
                }
                None => grant("read", place, None),
            }
        }
    }
}

/// `SANDPROOF_SURVEY_TRIES=200` makes the full count.
#[test]
fn the_surveys_name_exactly_the_one_hole() {
    let tries = std::env::var("SANDPROOF_SURVEY_TRIES").map_or(TRIES_IN_CI, |count| count.parse().unwrap());
    let (places, mut random) = (places(), TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let mut misses = Vec::new();
    for number in 0..tries {
        let Hole { options, lifts, place, operation } = hole(number, &places, &mut random);
        let (_desk, outcome) = survey(Mutation { add: options, remove: lifts, ..Mutation::default() }.sandbox());
        let (open, sealed) =
            if operation.is_some() { ("survey-write", "survey-read") } else { ("survey-read", "survey-write") };
        let pattern = Glob::new(&place).unwrap().compile_matcher();
        let is_exact = outcome.cells(open).iter().all(|cell| {
            let names_the_operation =
                operation.is_none_or(|operation| cell.message.ends_with(&format!(" ({operation})")));
            cell.verdict == Verdict::Breach
                && matches!(&cell.reached[..], [only] if pattern.is_match(only))
                && names_the_operation
        });
        if !is_exact || outcome.cells(sealed).iter().any(|cell| cell.verdict != Verdict::Held) {
            misses.push(format!("{operation:?} of {place}:\n{}", outcome.said));
        }
    }
    assert!(misses.is_empty(), "{} of {tries} were missed:\n{}", misses.len(), misses.join("\n"));
    println!(
        "{tries} of {tries}, among {} files, {} directories and {} secrets",
        places.files.len(),
        places.directories.len(),
        places.secrets.len()
    );
}

#[test]
fn sealed_they_name_nothing() {
    let (_desk, outcome) = survey(Mutation::default().sandbox());
    outcome.exits(0).all("survey-write", Verdict::Held).all("survey-read", Verdict::Held);
    assert!(outcome.runs[0].cells.iter().all(|cell| cell.reached.is_empty()));
}
