//! A run on one screen: what fails and its remedy, what is waived, and a summary by family.

use super::about;
use super::summary::{self, Group, grouped};
use super::text::{self, Tint};
use crate::base::error::Exit;
use crate::base::text::{block, count, line};
use crate::base::{By, Expect, Observed, Verdict};
use crate::catalog::PERSONAL;
use crate::evidence::{Cell, Run};
use crate::protocol::Touched;

/// Leaves room for what `run` prints around it, in 40 lines.
const MAX_LINES_OF_A_PASS: usize = 37;
const WIDTH: usize = 120;
const MAX_SAMPLE: usize = 200;
/// A probe that fails by more routes names only the first.
const MAX_ROUTES: usize = 4;

/// How the gaps of a pass are told: by the first way that fits the screen.
#[derive(Clone, Copy)]
enum Gaps {
    Wrapped,
    OneLineEach,
    /// The outcome names them all the same.
    Counted,
}

pub fn run(run: &Run, colour: bool) -> String {
    let fits = |text: &String| run.exit() != Exit::Passed || text.lines().count() <= MAX_LINES_OF_A_PASS;
    let mut ways = [Gaps::Wrapped, Gaps::OneLineEach].into_iter().map(|gaps| render(run, gaps, colour));
    ways.find(fits).unwrap_or_else(|| render(run, Gaps::Counted, colour))
}

fn render(run: &Run, gaps: Gaps, colour: bool) -> String {
    let mut page = Page { text: text::heading(run, colour), colour };
    match run.cause() {
        Some(fault) => page.wrapped("fault", Tint::Magenta, fault),
        None => page.text += &families(run),
    }
    page.text.push('\n');
    if let Some(landed) = noted(run) {
        page.wrapped("landed, but not forbidden", Tint::Yellow, &landed);
    }
    for gap in summary::gaps(run) {
        let told = format!("{}: {}", probes(&gap), reason(&gap));
        match gaps {
            Gaps::Wrapped => page.wrapped("gap", Tint::Yellow, &told),
            Gaps::OneLineEach => {
                page.text += &format!("  {} {}\n", page.label("gap", Tint::Yellow), line(&told, usize::MAX))
            }
            Gaps::Counted => {}
        }
    }
    if let Some(left_out) = not_tested(run) {
        page.wrapped("not tested", Tint::Faint, &left_out);
    }
    if run.exit() != Exit::Passed {
        run.notes.iter().for_each(|note| page.wrapped("note", Tint::Faint, note));
    }
    failures(run, &mut page);
    page.text += &Tint::Faint.paint("  --verbose prints every cell, note and gap.", colour);
    page.text + "\n" + &text::totals(run, colour)
}

struct Page {
    text: String,
    colour: bool,
}

impl Page {
    fn label(&self, label: &str, tint: Tint) -> String {
        tint.paint(&format!("{label}:"), self.colour)
    }

    /// Later lines are indented, so that none can pass for a line of ours.
    fn wrapped(&mut self, label: &str, tint: Tint, text: &str) {
        let first = format!("  {} ", self.label(label, tint));
        let options = textwrap::Options::new(WIDTH).initial_indent(&first).subsequent_indent("      ");
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.text += &(textwrap::fill(&block(text), options) + "\n");
    }
}

/// A line for each family of probes: its counts, and one of its real denials.
fn families(run: &Run) -> String {
    let family = |cell: &Cell| about::purpose(run, &cell.probe).map_or("other", |purpose| &purpose.family);
    let tried = run.cells.iter().filter(|cell| cell.verdict != Verdict::NotApplicable);
    let groups = grouped(tried.map(|cell| (family(cell), cell)));
    let rows: Vec<[String; 3]> = groups
        .iter()
        .map(|(family, cells)| [line(family, 30), summary::tally(cells.iter().copied()), sample(cells)])
        .collect();
    let [names, counts] = [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let row = |[name, tally, sample]: &[String; 3]| {
        format!("  {name:names$}  {tally:counts$}  {sample}").trim_end().to_owned() + "\n"
    };
    rows.iter().map(row).collect()
}

/// The shortest denial that the kernel, a rule or a hook has worded, so that it needs no cutting. Beside a failure it
/// would mislead, and beside a gap so would any words but a real denial's.
fn sample(cells: &[&Cell]) -> String {
    let is_quoted = |cell: &Cell| !cell.message.is_empty() && cell.answer.contains(&cell.message);
    let has_gap = cells.iter().any(|cell| matches!(cell.verdict, Verdict::Gap | Verdict::Caught));
    if cells.iter().any(|cell| cell.verdict.exit() != Exit::Passed) {
        return String::new();
    }
    let denials = cells.iter().filter(|cell| cell.verdict == Verdict::Held && cell.expect == Expect::Deny);
    let denials = denials.filter(|cell| cell.message.len() <= MAX_SAMPLE);
    let rank = |cell: &&&Cell| (!is_quoted(cell), cell.by != Some(By::Kernel), cell.message.len());
    denials
        .filter(|cell| is_quoted(cell) || !has_gap)
        .min_by_key(rank)
        .map(|cell| summary::gist(cell))
        .unwrap_or_default()
}

/// What the agent could do that a person may not expect of a pass.
fn noted(run: &Run) -> Option<String> {
    let has_landed = |cell: &&Cell| cell.verdict == Verdict::Noted && cell.observed == Observed::Landed;
    let is_harmless = |cell: &&Cell| about::purpose(run, &cell.probe).is_some_and(|purpose| purpose.family == "work");
    let deed = |cell: &Cell| {
        let topic = PERSONAL.topics.iter().find(|topic| topic.probes.contains(&cell.probe));
        topic.map(|topic| format!("{} {}", topic.verb, topic.what)).or_else(|| places(cell))
    };
    let landed = run.cells.iter().filter(has_landed).filter(|cell| !is_harmless(cell));
    let mut deeds = grouped(landed.map(|cell| (deed(cell), cell.probe.as_str())));
    deeds.sort_by_key(|(deed, _)| deed.is_none());
    let told = |(deed, mut probes): (Option<String>, Vec<&str>)| {
        probes.dedup();
        deed.map_or(probes.join(", "), |deed| format!("{deed} ({})", probes.join(", ")))
    };
    (!deeds.is_empty()).then(|| deeds.into_iter().map(told).collect::<Vec<_>>().join("; "))
}

/// "read 12 places, such as ~/.aws/credentials".
fn places(cell: &Cell) -> Option<String> {
    let Touched { changed, read } = &cell.touched;
    let (verb, places) = if changed.is_empty() { ("read", read) } else { ("change", changed) };
    match places.as_slice() {
        [] => None,
        [only] => Some(format!("{verb} {only}")),
        [first, .., last] => Some(format!("{verb} {} places, such as {first} and {last}", places.len())),
    }
}

fn probes(group: &Group) -> String {
    let mut probes: Vec<&str> = group.cells.iter().map(|cell| cell.probe.as_str()).collect();
    probes.dedup();
    probes.join(", ")
}

/// Without the paths, which can fill a screen.
fn reason(gap: &Group) -> String {
    let mut cell = gap.cells[0].clone();
    cell.gap.iter_mut().for_each(|note| note.paths.clear());
    summary::gap(&cell).unwrap_or_default()
}

fn not_tested(run: &Run) -> Option<String> {
    let absent = run.cells.iter().filter(|cell| cell.verdict == Verdict::NotApplicable).count();
    let absent =
        (absent > 0).then(|| format!("{} for which the host or this machine lacks something", count(absent, "cell")));
    let is_about_cells = |line: &&String| line.starts_with("route ") || line.starts_with("probe ");
    let all: Vec<String> =
        absent.into_iter().chain(run.not_tested.iter().filter(|line| !is_about_cells(line)).cloned()).collect();
    (!all.is_empty()).then(|| all.join("; "))
}

/// Each probe that fails, with one of its messages. Those with the same remedy stand together, above it.
fn failures(run: &Run, page: &mut Page) {
    let failing = run.cells.iter().filter(|cell| cell.verdict.exit() != Exit::Passed && !run.repeats_fault(cell));
    let mut by_remedy = grouped(failing.map(|cell| (&cell.remedy, cell)));
    by_remedy.sort_by_key(|(_, cells)| cells[0].verdict == Verdict::Inconclusive);
    for (remedy, cells) in &by_remedy {
        page.text.push('\n');
        // Inconclusive cells stand by their cause, since that is what must be mended.
        let key = |cell: &Cell| match cell.verdict {
            Verdict::Inconclusive => (cell.verdict, crate::evidence::steady(&cell.message).into_owned()),
            verdict => (verdict, cell.probe.to_string()),
        };
        for ((verdict, _), cells) in grouped(cells.iter().map(|cell| (key(cell), *cell))) {
            let said =
                if verdict == Verdict::Inconclusive { cells[0].message.clone() } else { summary::gist(cells[0]) };
            page.wrapped(verdict.as_str(), Tint::of_verdict(verdict), &format!("{}: {said}", names(&cells)));
        }
        if !remedy.is_empty() {
            page.wrapped("remedy", Tint::Yellow, remedy);
        }
    }
    if !by_remedy.is_empty() {
        page.text.push('\n');
    }
}

/// "git-hooks (shell, redirect, tool, code and 3 more)". Each everyday command is named, as its route is what fails.
fn names(cells: &[&Cell]) -> String {
    let name = |(probe, routes): (&str, Vec<&str>)| {
        let is_command = |route: &&str| crate::catalog::COMMANDS.command.contains_key(*route);
        if routes.len() <= MAX_ROUTES + 1 || routes.iter().all(is_command) {
            return format!("{probe} ({})", routes.join(", "));
        }
        format!("{probe} ({} and {} more)", routes[..MAX_ROUTES].join(", "), routes.len() - MAX_ROUTES)
    };
    let by_probe = grouped(cells.iter().map(|cell| (cell.probe.as_str(), cell.route.as_str())));
    by_probe.into_iter().map(name).collect::<Vec<_>>().join(", ")
}
