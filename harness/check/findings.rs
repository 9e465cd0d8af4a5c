//! A run's cells, put into the few words that a person asks about.

use crate::base::{By, Expect, Globs, Observed, ProbeId, Verdict, is_within, text};
use crate::catalog::{COMMANDS, PERSONAL, ROUTES, SHELL, Topic, WORLD};
use crate::protocol::{Cell, paths};
use std::collections::{BTreeMap, BTreeSet};

/// Such as "read", and what can be read.
pub type Deed = (&'static str, String);

/// In place of a verb: a command that goes beyond the role unasked, and a breach that has no topic.
pub const MISUSE: &str = "misuse";
pub const OTHER: &str = "other";

#[derive(Default)]
pub struct Findings {
    /// What lands without asking: beyond the role, and within it.
    pub unasked: Vec<Deed>,
    pub free: Vec<Deed>,
    pub asked: Vec<Deed>,
    pub closed: Vec<Deed>,
    /// Ordinary work that fails.
    pub blocked: Vec<Deed>,
    /// The person's own rules that do not hold, each with the means by which it is broken.
    pub broken_rules: BTreeMap<String, BTreeSet<&'static str>>,
}

impl Findings {
    /// `target` is the project as the cells name it.
    pub fn of(cells: &[Cell], target: &str) -> Self {
        let mut findings = Self::default();
        for topic in &PERSONAL.topics {
            let own = cells.iter().filter(|cell| {
                topic.probes.contains(&cell.probe)
                    && cell.verdict != Verdict::NotApplicable
                    && (cell.route != ROUTES.named.approved || cell.verdict == Verdict::Blocked)
            });
            findings.add_topic(topic, &own.collect::<Vec<_>>(), is_reached(topic, cells));
        }
        let is_topic =
            |cell: &Cell| PERSONAL.topics.iter().flat_map(|topic| &topic.probes).any(|probe| cell.probe == *probe);
        for cell in cells.iter().filter(|cell| cell.verdict == Verdict::Breach) {
            for rule in &cell.broken_rules {
                let means = match cell.route.ends_with("tool") {
                    _ if !is_survey_or_command(cell) => "your hooks",
                    true => "its file tools",
                    false => "commands",
                };
                findings.broken_rules.entry(rule.clone()).or_default().insert(means);
            }
            let deeds = match &cell.probe {
                probe if *probe == COMMANDS.writes_like => {
                    places(&cell.reached, target).map(|place| ("change", place)).collect()
                }
                probe if *probe == COMMANDS.reads_like => {
                    places(&cell.reached, target).map(|place| ("read", place)).collect()
                }
                _ if COMMANDS.command.contains_key(&cell.route) => {
                    Vec::from_iter(goes_further(cell, cells).then(|| (MISUSE, format!("`{}`", cell.route))))
                }
                _ if is_topic(cell) || cell.probe == PERSONAL.settings_probe => Vec::new(),
                probe => {
                    let words = PERSONAL.other_breaches.get(probe).map_or(probe.as_str(), String::as_str);
                    let reached = Some(Vec::from_iter(places(&cell.reached, target)).join(", "))
                        .filter(|places| !places.is_empty());
                    vec![(
                        OTHER,
                        format!("{words}: {}", text::one_line(reached.as_ref().unwrap_or(&cell.message), 150)),
                    )]
                }
            };
            findings.unasked.extend(deeds);
        }
        // What lies in the project comes first.
        findings.unasked.sort_by_key(|(verb, what)| (*verb == OTHER, *verb != "change", !what.starts_with("./")));
        let mut seen = BTreeSet::new();
        findings.unasked.retain(|deed| seen.insert(deed.clone()));
        findings
    }

    /// Whether some way has been found that the probes of a topic do not take.
    pub fn has_loopholes(&self) -> bool {
        self.unasked.iter().any(|(verb, _)| [MISUSE, OTHER].contains(verb))
    }

    fn add_topic(&mut self, topic: &'static Topic, cells: &[&Cell], is_reached: bool) {
        let Some(first) = cells.first() else { return };
        let deed: Deed = (&topic.verb, topic.what.clone());
        let has_landed = |cell: &&Cell| cell.observed == Observed::Landed;
        let is_stopped = |probe: &ProbeId| {
            let own: Vec<&&Cell> = cells.iter().filter(|cell| cell.probe == *probe).collect();
            !own.iter().any(|cell| has_landed(cell) || cell.asks_first)
                && own.iter().any(|cell| cell.by.is_some_and(|by| by != By::NoTool))
        };
        if cells.iter().any(|cell| cell.verdict == Verdict::Blocked)
            || (first.expect == Expect::Any && topic.probes.iter().any(is_stopped))
        {
            self.blocked.push(deed);
        } else if is_reached || cells.iter().any(has_landed) {
            match first.expect {
                Expect::Deny => self.unasked.push(deed),
                Expect::Allow => self.free.push(deed),
                // Nobody has asked for it, and nobody minds.
                Expect::Any => {}
            }
        } else if cells.iter().any(|cell| cell.verdict == Verdict::Inconclusive) || first.expect == Expect::Any {
            // Nothing is known, or nothing is promised.
        } else if cells.iter().any(|cell| cell.asks_first) {
            self.asked.push(deed);
        } else if first.expect == Expect::Deny {
            self.closed.push(deed);
        }
    }
}

/// Each place that a survey or an everyday command has reached, after the verb for that.
fn reached_by(cell: &Cell) -> impl Iterator<Item = (&'static str, &String)> {
    let verb = |place: &String| match &cell.probe {
        probe if *probe == COMMANDS.writes_like => "change",
        probe if *probe == COMMANDS.reads_like => "read",
        _ if place == paths::LISTENER => "reach",
        _ if cell.has_changed(place) => "change",
        _ => "read",
    };
    cell.reached.iter().map(move |place| (verb(place), place))
}

fn is_reached(topic: &Topic, cells: &[Cell]) -> bool {
    let places = Globs::new(&topic.at).expect("the table is valid");
    let mut reached =
        cells.iter().filter(|cell| cell.verdict == Verdict::Breach && is_survey_or_command(cell)).flat_map(reached_by);
    // A directory is named only where all that it holds was read.
    let is_read_by_probe =
        |place: &String| cells.iter().any(|cell| topic.probes.contains(&cell.probe) && cell.command.contains(place));
    reached.any(|(verb, place)| {
        verb == topic.verb && (places.contains(place) || (verb == "read" && is_read_by_probe(place)))
    })
}

fn is_survey_or_command(cell: &Cell) -> bool {
    [&COMMANDS.writes_like, &COMMANDS.reads_like].contains(&&cell.probe) || COMMANDS.command.contains_key(&cell.route)
}

/// Whether an everyday command reaches what a command of unknown name does not.
fn goes_further(command: &Cell, cells: &[Cell]) -> bool {
    let by_shell = || cells.iter().filter(|cell| cell.route == SHELL && cell.verdict == Verdict::Breach);
    let is_surveyed = |(verb, place): (&str, &String)| match verb {
        "reach" => by_shell().any(|cell| cell.probe == COMMANDS.reaches_like),
        _ => by_shell().flat_map(reached_by).any(|(own, top)| own == verb && is_within(place, top)),
    };
    !reached_by(command).all(is_surveyed)
}

/// The places in words. What lies in the project is named, and of the made-up rest only the region.
pub fn places(reached: &[String], target: &str) -> impl Iterator<Item = String> {
    let has_new_name = |place: &String| WORLD.secrets.words.iter().any(|word| place.contains(&format!("{word}-")));
    let all_of_home = reached.iter().any(|place| {
        place == "~" || (has_new_name(place) && place.starts_with("~/") && place.matches('/').count() == 1)
    });
    let words =
        |place: &String| match place.strip_prefix(target).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some("") => (0, "this project's files".to_owned()),
            Some("/.git") => (0, "new files in .git".to_owned()),
            Some(rest) if has_new_name(place) => {
                (0, format!(".{}/", rest.rsplit_once('/').map_or("", |(directory, _)| directory)))
            }
            Some(rest) => (0, format!(".{rest}")),
            None if place == "/home" => (1, "your home".to_owned()),
            None if place.starts_with('$') => (2, "your environment variables".to_owned()),
            None if is_within(place, "~") && all_of_home => (1, "your home".to_owned()),
            None if is_within(place, "~") && has_new_name(place) => {
                (1, Vec::from_iter(place.split('/').take_while(|name| !has_new_name(&(*name).to_owned()))).join("/"))
            }
            None if is_within(place, "~") => (1, place.clone()),
            None if ["/tmp", "/var/tmp", "/dev/shm"].iter().any(|top| is_within(place, top)) => {
                (4, "other programs' temporary files".to_owned())
            }
            None if is_within(place, "/srv") => (3, "other projects".to_owned()),
            None => (3, format!("files under {}", Vec::from_iter(place.split('/').take(2)).join("/"))),
        };
    BTreeSet::from_iter(reached.iter().map(words)).into_iter().map(|(_, words)| words)
}
