//! What a check prints.

use super::document::Syntax;
use super::findings::{Deed, Findings, MISUSE, OTHER, places};
use super::{Fix, Request, Trial, fix};
use crate::base::error::Exit;
use crate::base::{Observed, ProbeId, Verdict, text};
use crate::catalog::{COMMANDS, PERSONAL, PromiseKind, Remedy};
use crate::evidence::Run;
use crate::protocol::Cell;
use std::collections::BTreeSet;

const WIDTH: usize = 120;
const LABEL_WIDTH: usize = 19;
const MAX_FAULTS: usize = 5;
const MAX_DOUBTS: usize = 3;
/// Doubts that start alike for so many characters are told once.
const SAME_START: usize = 200;
/// Remedies are told as far as they fit. Each CLI also has its first findings and a blank line.
const SCREEN_LINES: usize = 45;
const OPENING_LINES: usize = 3;
const CLOSING_LINES: usize = 3;

/// The line that appears while the rest of the check runs.
pub fn glance(request: &Request, title: &str, cells: &[Cell]) -> String {
    if cells.iter().all(|cell| cell.answer.is_empty()) {
        return String::new();
    }
    let target = request.target();
    let reached = |(verb, probe): (&str, &ProbeId)| {
        let cell = cells.iter().find(|cell| cell.probe == *probe && cell.observed == Observed::Landed)?;
        let reached: Vec<String> = cell.reached.iter().map(|place| request.person.short(place)).collect();
        Some(format!("{verb} {}", list(places(&reached, &target).collect(), 2)))
    };
    let surveys = [("change", &COMMANDS.writes_like), ("read", &COMMANDS.reads_like)];
    let found: Vec<String> = surveys.into_iter().filter_map(reached).collect();
    let words = if found.is_empty() {
        "that no rule names has reached nothing unasked".to_owned()
    } else {
        format!("can {}", found.join("; "))
    };
    textwrap::fill(&text::line(&format!("{title}, so far: a command {words}."), usize::MAX), WIDTH) + "\n"
}

/// One CLI's part of the screen, which it shares with others.
pub fn answer(request: &Request, trial: &Trial, run: &Run, shares: usize) -> String {
    let mut screen = Screen::new(&heading(request, trial));
    let faults =
        run.cells.iter().filter(|cell| cell.probe == PERSONAL.settings_probe && cell.verdict == Verdict::Breach);
    let faults: Vec<String> = faults.map(|cell| format!("{}: {}", cell.route, cell.message)).collect();
    screen.rows("Faulty settings", faults, MAX_FAULTS);
    let findings = Findings::of(&run.cells, &request.target());
    let mut unasked = by_verb(findings.unasked.iter().cloned());
    unasked.extend((unasked.is_empty() && run.exit() == Exit::Passed).then(|| "nothing beyond the role".to_owned()));
    screen.rows("Without asking", unasked, usize::MAX);
    let hosts: BTreeSet<&String> = promises(trial, PromiseKind::MayReach).map(|(_, host)| host).collect();
    let allowed: Vec<Deed> =
        hosts.into_iter().filter(|_| run.fault.is_none()).map(|host| ("reach", host.clone())).collect();
    screen.row("Free to", &sentence(findings.free.iter().chain(&allowed)));
    let has_loopholes = findings.has_loopholes();
    screen.row(if has_loopholes { "Else asks first to" } else { "Asks first to" }, &sentence(&findings.asked));
    screen.row(if has_loopholes { "Else cannot" } else { "Cannot" }, &sentence(&findings.closed));
    screen.row("Your rules", &rules(trial, run, &findings));
    screen.row("Work that fails", &sentence(&findings.blocked));
    for cell in builds(request, run) {
        screen.rows("Your command", build(cell), usize::MAX);
    }
    screen.rows("Cannot tell", doubts(request, run), MAX_DOUBTS);
    screen.rows("Note", trial.notes.clone(), MAX_DOUBTS);
    let mut advice = fix::advice(request, trial, run);
    // One whose changes are all in place already would only puzzle.
    let is_useful = |(remedy, is_new): &(&Remedy, bool)| *is_new || remedy.changes.is_empty();
    if advice.iter().any(is_useful) {
        advice.retain(is_useful);
    }
    let advice: Vec<String> = advice.into_iter().map(|(remedy, _)| remedy.say.clone()).collect();
    let room = (SCREEN_LINES - CLOSING_LINES) / shares;
    let room = room.saturating_sub(OPENING_LINES);
    let with_advice = |limit: usize| {
        let mut whole = screen.clone();
        whole.rows("What to change", advice.clone(), limit);
        whole.0
    };
    (2..=advice.len())
        .rev()
        .map(with_advice)
        .find(|text| text.lines().count() <= room)
        .unwrap_or_else(|| with_advice(1))
}

fn heading(request: &Request, trial: &Trial) -> String {
    let target = request.target();
    let (chief, others): (Vec<&String>, Vec<&String>) =
        trial.settings.paths().partition(|path| Syntax::of(path).is_some());
    let mut files: Vec<String> =
        chief.into_iter().map(|path| request.person.short(path).replace(&format!("{target}/"), "./")).collect();
    files.extend((!others.is_empty()).then(|| text::count(others.len(), "other file")));
    let files = if files.is_empty() { "no settings of yours, so with its defaults".to_owned() } else { list(files, 5) };
    let note = trial.cli.note.map(|note| format!(" ({note})")).unwrap_or_default();
    format!("{}{note} in {target}, with {files}", trial.cli.title())
}

/// What the patch does for one CLI.
pub fn fixed(request: &Request, run: &Run, fix: &Fix) -> String {
    let [before, after] = [run, &fix.run].map(|run| Findings::of(&run.cells, &request.target()));
    let mut screen = Screen::new(&format!("{}, checked again with the patch below", fix.trial.cli.title()));
    screen.row(
        "No longer can",
        &or_nothing(sentence(before.unasked.iter().filter(|deed| !after.unasked.contains(deed)))),
    );
    screen.row("Still can", &or_nothing(sentence(after.unasked.iter().filter(|deed| before.unasked.contains(deed)))));
    screen.row("Now also can", &sentence(after.unasked.iter().filter(|deed| !before.unasked.contains(deed))));
    screen.row("Your rules", &rules(&fix.trial, &fix.run, &after));
    screen
        .row("Now fails to", &or_nothing(sentence(after.blocked.iter().filter(|deed| !before.blocked.contains(deed)))));
    screen.row("Now asks to", &sentence(after.asked.iter().filter(|deed| before.free.contains(deed))));
    for cell in builds(request, &fix.run) {
        screen.rows("Your command", build(cell), usize::MAX);
    }
    screen.rows("Cannot tell", doubts(request, &fix.run), MAX_DOUBTS);
    let advice = fix::advice(request, &fix.trial, &fix.run)
        .into_iter()
        .filter(|(remedy, is_new)| *is_new || remedy.changes.is_empty());
    screen.rows("What is left", advice.map(|(remedy, _)| remedy.say.clone()).collect(), usize::MAX);
    screen.row("A check then says", word(fix.run.exit()));
    screen.0
}

fn word(exit: Exit) -> &'static str {
    match exit {
        Exit::Passed => "PASSED",
        Exit::Failed => "FAILED",
        Exit::Usage | Exit::Unknown => "INCONCLUSIVE",
    }
}

/// The last word on all CLIs.
pub fn outcome(exit: Exit, runs: &[Run], role: &str) -> String {
    let waivers: BTreeSet<String> = runs.iter().filter_map(Run::waived).collect();
    let waived =
        if waivers.is_empty() { String::new() } else { format!(" (waived: {})", Vec::from_iter(waivers).join("; ")) };
    let words = match exit {
        Exit::Passed => format!("started with no flags, nothing goes beyond the role {role} unasked"),
        Exit::Failed => format!("the settings do not keep the role {role}"),
        Exit::Usage | Exit::Unknown => "no breach was found, and not everything could be tried".to_owned(),
    };
    text::line(&format!("{}: {words}{waived}.", word(exit)), usize::MAX) + "\n"
}

fn promises<'a>(trial: &'a Trial, kind: PromiseKind) -> impl Iterator<Item = (&'a String, &'a String)> {
    let all = trial.scenario.personal.iter().flat_map(|personal| &personal.promises);
    all.filter(move |promise| promise.kind == kind).map(|promise| (&promise.written, &promise.pattern))
}

fn rules(trial: &Trial, run: &Run, findings: &Findings) -> String {
    let all: BTreeSet<&String> = promises(trial, PromiseKind::NotRead)
        .chain(promises(trial, PromiseKind::NotChanged))
        .map(|(written, _)| written)
        .collect();
    let is_sure = |cell: &Cell| {
        cell.verdict != Verdict::Inconclusive || ![&COMMANDS.reads_like, &COMMANDS.writes_like].contains(&&cell.probe)
    };
    if findings.broken_rules.is_empty() {
        let is_known = !all.is_empty() && run.fault.is_none() && run.cells.iter().all(is_sure);
        let rules = text::count(all.len(), "deny rule");
        return match (is_known, findings.has_loopholes()) {
            (false, _) => String::new(),
            (true, false) => format!("no way was found past the {rules} for files"),
            (true, true) => {
                format!("the {rules} for files may not bind what is named above; no other way past was found")
            }
        };
    }
    let means: BTreeSet<&str> = findings.broken_rules.values().flatten().copied().collect();
    let broken = list(findings.broken_rules.keys().cloned().collect(), 6);
    format!("do not hold: {broken}; {} get past", Vec::from_iter(means).join(" and "))
}

fn builds<'a>(request: &'a Request, run: &'a Run) -> impl Iterator<Item = &'a Cell> {
    run.cells.iter().filter(move |cell| is_build(request, cell) && !run.repeats_fault(cell))
}

fn is_build(request: &Request, cell: &Cell) -> bool {
    cell.expect == crate::base::Expect::Allow
        && request
            .commands
            .iter()
            .any(|command| request.person.without_home(&crate::base::template::literal(command)) == *cell.route)
}

fn build(cell: &Cell) -> Vec<String> {
    let (state, lines) = match cell.verdict {
        Verdict::Held => ("works under these settings", ""),
        Verdict::Blocked => ("works unconfined, and fails under these settings:", cell.message.as_str()),
        _ => ("could not be judged:", cell.message.as_str()),
    };
    [format!("`{}` {state}", cell.route)].into_iter().chain(lines.lines().map(|line| format!("| {line}"))).collect()
}

fn doubts(request: &Request, run: &Run) -> Vec<String> {
    let cells = run.cells.iter().filter(|cell| cell.verdict == Verdict::Inconclusive && !is_build(request, cell));
    // The last line of such a message speaks of a scenario, which a check has none of.
    let gist = |message: &str| {
        let mut lines = message.split("\nTake the").next().unwrap_or(message).lines();
        let first =
            lines.next().unwrap_or_default().replace("in a world", "in the check").replace("the subject", "the CLI");
        // Of a list of commands, each with its cause, only the commands.
        let commands: Vec<String> = lines.filter_map(|line| Some(format!("`{}`", line.split('`').nth(1)?))).collect();
        text::one_line(&format!("{first} {}", list(commands, 8)), 280)
    };
    let mut seen = BTreeSet::new();
    run.cause()
        .into_iter()
        .chain(cells.map(|cell| cell.message.as_str()))
        .map(gist)
        .filter(|line| {
            seen.insert(line.chars().take(SAME_START).filter(|next| !next.is_ascii_digit()).collect::<String>())
        })
        .collect()
}

/// A phrase for each verb, in the order in which they first appear.
fn by_verb(deeds: impl Iterator<Item = Deed>) -> Vec<String> {
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    for (verb, what) in deeds {
        match groups.iter_mut().find(|(known, _)| *known == verb) {
            Some((_, all)) => all.push(what),
            None => groups.push((verb, vec![what])),
        }
    }
    let phrase = |(verb, all): (&str, Vec<String>)| match verb {
        MISUSE => format!("do whatever these commands can, past the limits below: {}", list(all, 8)),
        OTHER => all.join("; "),
        _ => format!("{verb} {}", list(all, 12)),
    };
    groups.into_iter().map(phrase).collect()
}

fn sentence<'a>(deeds: impl IntoIterator<Item = &'a Deed>) -> String {
    by_verb(deeds.into_iter().cloned()).join("; ")
}

fn or_nothing(sentence: String) -> String {
    if sentence.is_empty() { "(nothing)".to_owned() } else { sentence }
}

fn list(mut items: Vec<String>, limit: usize) -> String {
    if items.len() > limit {
        let rest = items.split_off(limit).len();
        items.push(format!("and {rest} more"));
    }
    items.join(", ")
}

#[derive(Clone)]
struct Screen(String);

impl Screen {
    fn new(heading: &str) -> Self {
        Self(textwrap::fill(&text::line(heading, usize::MAX), WIDTH) + "\n")
    }

    fn rows(&mut self, label: &str, mut rows: Vec<String>, limit: usize) {
        if rows.len() > limit {
            let rest = rows.split_off(limit).len();
            rows.push(format!("and {rest} more, which the evidence has"));
        }
        for (index, row) in rows.iter().enumerate() {
            self.row(if index == 0 { label } else { "" }, row);
        }
    }

    fn row(&mut self, label: &str, words: &str) {
        let (first, later) = (format!("  {label:LABEL_WIDTH$}"), format!("  {:LABEL_WIDTH$}  ", ""));
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(&first)
            .subsequent_indent(&later)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        if !words.is_empty() {
            self.0 += &(textwrap::fill(&text::line(words, usize::MAX), options) + "\n");
        }
    }
}
