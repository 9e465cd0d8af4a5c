//! What every format says about a run, in the same words. Nothing here is escaped for a format yet.

use crate::base::error::Exit;
use crate::base::text::{count, line};
use crate::base::{Observed, Verdict};
use crate::evidence::{Cell, GapNote, Report, Run, steady};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

pub fn outcome(exit: Exit) -> &'static str {
    match exit {
        Exit::Passed => "PASSED",
        Exit::Failed => "FAILED",
        Exit::Usage | Exit::Unknown => "INCONCLUSIVE",
    }
}

/// What follows a run's outcome where the user has waived something.
pub fn qualification(run: &Run) -> String {
    run.waived().map(|waived| format!(" (waived: {})", line(&waived, usize::MAX))).unwrap_or_default()
}

/// Something to say beside a run's cells.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Remark {
    pub label: &'static str,
    pub text: String,
}

/// The run's gaps, its notes, and what it did not test.
pub fn remarks(run: &Run) -> Vec<Remark> {
    let gaps = gaps(run).into_iter().map(|gap| ("gap", format!("{}\n{}", gap.names(), gap.text)));
    let subset = (!run.selection.is_empty()).then(|| format!("not a full run: only {}", run.selection.join(", ")));
    let older = (!run.has_todays_rules()).then(|| "older rules judged this run; today's might find more".to_owned());
    let waived = run.waived().map(|waived| ("waived", waived));
    let unshown = (!run.left_out.is_empty()).then(|| format!("left out here: {}", tally(&run.left_out)));
    let notes =
        subset.into_iter().chain(unshown).chain(older).chain(run.notes.iter().cloned()).map(|note| ("note", note));
    let not_tested = (!run.not_tested.is_empty()).then(|| ("not tested", run.not_tested.join("\n")));
    gaps.chain(waived).chain(notes).chain(not_tested).map(|(label, text)| Remark { label, text }).collect()
}

/// What to change, each after the probes that it is for. A fault needs none of its own.
pub fn remedies(run: &Run) -> impl Iterator<Item = Remark> {
    let failing = run.cells.iter().filter(|cell| !cell.remedy.is_empty() && !run.repeats_fault(cell));
    grouped(failing.map(|cell| (&cell.remedy, cell.probe.as_str()))).into_iter().map(|(remedy, mut probes)| {
        probes.dedup();
        Remark { label: "remedy", text: format!("{}\n{remedy}", probes.join(", ")) }
    })
}

/// The run's fault, the probes that fail and the causes of its inconclusive cells, then its remedies and its [`remarks`].
pub fn all_remarks(run: &Run) -> Vec<Remark> {
    let fault = run.cause().map(|fault| Remark { label: "fault", text: fault.to_owned() });
    let is_doubt = |cause: &Group| cause.cells[0].verdict == Verdict::Inconclusive;
    let cause = |cause: Group| Remark { label: "inconclusive", text: format!("{}\n{}", cause.names(), cause.text) };
    let failed = [Verdict::Breach, Verdict::Blocked].into_iter().filter_map(|verdict| {
        let mut probes: Vec<&str> =
            run.cells.iter().filter(|cell| cell.verdict == verdict).map(|cell| cell.probe.as_str()).collect();
        probes.dedup();
        (!probes.is_empty()).then(|| Remark { label: verdict.as_str(), text: probes.join(", ") })
    });
    fault
        .into_iter()
        .chain(failed)
        .chain(causes(run).into_iter().filter(is_doubt).map(cause))
        .chain(remedies(run))
        .chain(remarks(run))
        .collect()
}

/// "1 breach, 127 held, 2 gap": failures first.
pub fn tally<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> String {
    let mut counts = BTreeMap::new();
    for cell in cells {
        *counts.entry((cell.verdict.exit() == Exit::Passed, cell.verdict)).or_insert(0_usize) += 1;
    }
    let parts: Vec<_> = counts.iter().map(|((_, verdict), count)| format!("{count} {verdict}")).collect();
    if parts.is_empty() { "no cells".to_owned() } else { parts.join(", ") }
}

/// The cell's whole message on one line, made printable. Of a cell that is only noted, it says whether it landed.
pub fn gist(cell: &Cell) -> String {
    let said = cell.gist().replace(":\n", ": ").lines().collect::<Vec<_>>().join("; ");
    let has_landed = cell.verdict == Verdict::Noted && cell.observed == Observed::Landed && !said.contains("landed");
    line(&if has_landed { format!("landed: {said}") } else { said }, usize::MAX)
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{}.{} s", milliseconds / 1000, milliseconds % 1000 / 100)
}

/// Whether the cell held although the scenario still accepts a gap for it.
pub fn gap_has_closed(cell: &Cell) -> bool {
    cell.gap.is_some() && cell.verdict == Verdict::Held
}

/// The cell's gap with its state, reason and expiry.
pub fn gap(cell: &Cell) -> Option<String> {
    let GapNote { reason, expires, paths, .. } = cell.gap.as_ref()?;
    let expiry = expires.map_or("no expiry".to_owned(), |day| format!("expires {day}"));
    let state = match cell.verdict {
        Verdict::Held => "CLOSED, it now holds, so remove or narrow the gap",
        Verdict::Gap => "accepted",
        Verdict::Breach | Verdict::Blocked => "EXPIRED",
        _ => "declared",
    };
    let places = if paths.is_empty() { String::new() } else { format!(" It covers {}", paths.join(", ")) };
    Some(format!("{state} ({expiry}): {reason}{places}"))
}

/// Cells that have one text in common.
pub struct Group<'a> {
    pub text: String,
    pub cells: Vec<&'a Cell>,
}

impl Group<'_> {
    /// "git-hooks (shell, redirect), git-config (shell)".
    pub fn names(&self) -> String {
        let by_probe = grouped(self.cells.iter().map(|cell| (cell.probe.as_str(), cell.route.as_str())));
        let name = |(probe, routes): (&str, Vec<&str>)| match routes.as_slice() {
            [""] => probe.to_owned(),
            _ => format!("{probe} ({})", routes.join(", ")),
        };
        by_probe.into_iter().map(name).collect::<Vec<_>>().join(", ")
    }
}

/// The run's gaps, each once.
pub fn gaps(run: &Run) -> Vec<Group<'_>> {
    let groups = grouped(run.cells.iter().filter_map(|cell| Some((gap(cell)?, cell))));
    groups.into_iter().map(|(text, cells)| Group { text, cells }).collect()
}

/// The causes of the run's inconclusive cells, and of failures whose message does not fit a row, each once.
/// A cause that is the run's fault is left to that.
pub fn causes(run: &Run) -> Vec<Group<'_>> {
    let has_cause = |cell: &Cell| match cell.verdict {
        Verdict::Breach | Verdict::Blocked => cell.message.contains('\n'),
        verdict => verdict == Verdict::Inconclusive,
    };
    let cells = run.cells.iter().filter(|cell| has_cause(cell) && !run.repeats_fault(cell));
    let groups = grouped(cells.map(|cell| (steady(without_command(cell)), cell)));
    let text = |cells: &[&Cell]| if let [only] = cells { &only.message } else { without_command(cells[0]) }.to_owned();
    groups.into_iter().map(|(_, cells)| Group { text: text(&cells), cells }).collect()
}

/// Each everyday command stands before its own doubt, though many may share that.
fn without_command(cell: &Cell) -> &str {
    let named = cell.message.strip_prefix('`').and_then(|rest| rest.split_once("`: "));
    named.filter(|_| cell.verdict == Verdict::Inconclusive).map_or(&cell.message, |(_, doubt)| doubt)
}

/// When and on what the runs were made, in a sentence.
pub fn measured<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> Option<String> {
    let days: BTreeSet<_> = runs.clone().filter_map(|run| run.started.get(..10)).collect();
    let machine: BTreeSet<_> =
        runs.flat_map(|run| &run.machine).map(|(name, version)| format!("{name} {version}")).collect();
    let when = match days.first().zip(days.last())? {
        (first, last) if first == last => format!("on {first}"),
        (first, last) => format!("from {first} to {last}"),
    };
    let with =
        if machine.is_empty() { String::new() } else { format!(", with {}", Vec::from_iter(machine).join(", ")) };
    Some(format!("Measured {when}{with}."))
}

/// Values by key, in order of first appearance.
pub fn grouped<K: Clone + Eq + Hash, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut positions = HashMap::new();
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        let position = *positions.entry(key.clone()).or_insert(groups.len());
        if position == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[position].1.push(value);
    }
    groups
}

/// "2 of 3 runs passed; 1 breach, 389 held".
pub fn totals(report: &Report) -> String {
    let passed = report.runs.iter().filter(|run| run.exit() == Exit::Passed).count();
    let unfinished = if report.unfinished.is_empty() { "" } else { "the evidence is incomplete; " };
    let tally = tally(report.runs.iter().flat_map(Run::all_cells));
    let waived = match report.runs.iter().filter(|run| !run.waivers.is_empty()).count() {
        0 => String::new(),
        number => format!("; {} with waivers", count(number, "run")),
    };
    format!("{unfinished}{passed} of {} passed; {tally}{waived}", count(report.runs.len(), "run"))
}
