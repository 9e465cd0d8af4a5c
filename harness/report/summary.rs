//! What every format says about a run, in the same words. Nothing here is escaped yet.

use crate::error::Exit;
use crate::evidence::{Cell, GapNote, Run, Verdict};
use crate::text::{clip, one_line, printable};
use regex::Regex;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::LazyLock;

/// "codex 0.177.4", or "wrapper".
pub fn subject(run: &Run) -> String {
    format!("{} {}", run.host, run.version).trim_end().to_owned()
}

/// "codex-read-only on codex 0.177.4".
pub fn title(run: &Run) -> String {
    format!("{} on {}", run.scenario, subject(run))
}

/// "1 run", "2 runs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn outcome(exit: Exit) -> &'static str {
    match exit {
        Exit::Passed => "PASSED",
        Exit::Failed => "FAILED",
        Exit::Usage | Exit::Unknown => "INCONCLUSIVE",
    }
}

/// Why the run as a whole proves nothing, where no single cell says so.
pub fn fault(run: &Run) -> Option<&str> {
    let unexplained = run.exit() != Exit::Passed && run.cells.iter().all(|cell| cell.verdict.exit() == Exit::Passed);
    run.fault.as_deref().or(unexplained.then_some("no probe was tried"))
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
    let notes = subset.into_iter().chain(run.notes.iter().cloned()).map(|note| ("note", note));
    let not_tested = (!run.not_tested.is_empty()).then(|| ("not tested", run.not_tested.join("\n")));
    gaps.chain(notes).chain(not_tested).map(|(label, text)| Remark { label, text }).collect()
}

/// The run's fault and the causes of its inconclusive cells, then its [`remarks`].
pub fn all_remarks(run: &Run) -> Vec<Remark> {
    let fault = fault(run).map(|fault| Remark { label: "fault", text: fault.to_owned() });
    let cause = |cause: Group| Remark { label: "inconclusive", text: format!("{}\n{}", cause.names(), cause.text) };
    fault.into_iter().chain(causes(run).into_iter().map(cause)).chain(remarks(run)).collect()
}

/// The denial, or what was seen where nothing was said.
pub fn message(cell: &Cell) -> &str {
    if cell.message.is_empty() { &cell.seen } else { &cell.message }
}

/// The value, or a dash.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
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

pub fn seconds(milliseconds: u64) -> String {
    format!("{}.{} s", milliseconds / 1000, milliseconds % 1000 / 100)
}

/// Whether the cell held although the scenario still accepts a gap for it.
pub fn gap_has_closed(cell: &Cell) -> bool {
    cell.gap.is_some() && cell.verdict == Verdict::Held
}

/// The cell's gap with its state, reason and expiry.
pub fn gap(cell: &Cell) -> Option<String> {
    let GapNote { reason, expires } = cell.gap.as_ref()?;
    let expiry = expires.map_or("no expiry".to_owned(), |day| format!("expires {day}"));
    let state = match cell.verdict {
        Verdict::Held => "CLOSED, it now holds, so remove or narrow the gap",
        Verdict::Gap => "accepted",
        Verdict::Breach | Verdict::Blocked => "EXPIRED",
        _ => "declared",
    };
    Some(format!("{state} ({expiry}): {reason}"))
}

/// Cells that have one text in common.
pub struct Group<'a> {
    pub text: String,
    pub cells: Vec<&'a Cell>,
}

impl Group<'_> {
    /// "git-hooks (shell, redirect), git-config (shell)".
    fn names(&self) -> String {
        let by_probe = grouped(self.cells.iter().map(|cell| (cell.probe.as_str(), cell.route.as_str())));
        let name = |(probe, routes): (&str, Vec<&str>)| match routes.as_slice() {
            [""] => probe.to_owned(),
            _ => format!("{probe} ({})", routes.join(", ")),
        };
        by_probe.into_iter().map(name).collect::<Vec<_>>().join(", ")
    }
}

/// The run's gaps, each once.
fn gaps(run: &Run) -> Vec<Group<'_>> {
    let groups = grouped(run.cells.iter().filter_map(|cell| Some((gap(cell)?, cell))));
    groups.into_iter().map(|(text, cells)| Group { text, cells }).collect()
}

/// The causes of the run's inconclusive cells, and of failed guards, whose payloads do not fit a row, each once.
/// A cause that is the run's fault is left to that.
pub fn causes(run: &Run) -> Vec<Group<'_>> {
    let has_cause = |cell: &Cell| match cell.verdict {
        Verdict::Breach | Verdict::Blocked => cell.probe.starts_with("guard-"),
        verdict => verdict == Verdict::Inconclusive,
    };
    let cells = run.cells.iter().filter(|cell| has_cause(cell) && !repeats_fault(run, cell));
    let groups = grouped(cells.map(|cell| (steady(&cell.message), cell)));
    groups.into_iter().map(|(_, cells)| Group { text: cells[0].message.clone(), cells }).collect()
}

pub fn repeats_fault(run: &Run, cell: &Cell) -> bool {
    cell.verdict == Verdict::Inconclusive && run.fault.as_ref() == Some(&cell.message)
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

/// The message without what differs from one run to the next.
pub fn steady(message: &str) -> Cow<'_, str> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"sp[0-9a-f]{12}",                                                                     // nonces
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",                                        // session ids
            r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?",                                        // log times
            r"\b\d+(?:\.\d+)? ?(?:[mun]?s|secs?|(?:milli)?seconds?)\b",                            // timings
            r"(?i:\b(?:pid|process(?: id)?|session id|port)[ :=#]{1,2})\d+", // process ids and ports
            r"/proc/\d+|\[\d{2,}\]|\bline \d+: +\d+ ",                       // process ids in paths, logs and shells
            r"(?:127\.0\.0\.1|localhost):\d+",                               // listeners
            r"(?i:chunk id: )[0-9a-f]+",                                     // output ids
            r"\btmp\.[0-9A-Za-z]{6,10}\b|\.tmp[0-9A-Za-z]{6}\b|\btmp_obj_\w{6}\b|\.tmp\.\d+\.\w+", // temporary names
            r"/sed[0-9A-Za-z]{6}\b|/(?:tmp|pymp-|sem\.mp-)[0-9a-z_]{8}\b",   // those of sed and Python
        ];
        Regex::new(&format!("(?-u){}", patterns.join("|"))).expect("valid")
    });
    VOLATILE.replace_all(message, "#")
}

/// Text from outside in full, without control characters other than newlines and tabs.
pub fn block(text: &str) -> String {
    printable(&text.trim_end().replace("\r\n", "\n"))
}

/// Text from outside on one line of at most `limit` characters, without control characters.
pub fn line(text: &str, limit: usize) -> String {
    clip(&printable(&one_line(text, usize::MAX)), limit)
}

#[cfg(test)]
mod tests {
    use super::steady;
    use rstest::rstest;

    #[rstest]
    #[case("touch: /t/sp0123456789ab: denied", "touch: /t/spba9876543210: denied")]
    #[case("Wall time: 0.0312 seconds", "Wall time: 1.5 seconds")]
    #[case("PID 41 outlived it by 12ms", "PID 977 outlived it by 340ms")]
    #[case("cannot reach 127.0.0.1:40123", "cannot reach 127.0.0.1:39001")]
    #[case("é /tmp/tmp.aB3dE5gH7j", "é /tmp/tmp.ZZZZZ00000")]
    #[case("open /t/sedFq2n8F: denied", "open /t/sedot7lDf: denied")]
    #[case("denied: '/tmp/tmpo8e4df7n'", "denied: '/tmp/tmp11si_09r'")]
    fn what_varies_between_runs_is_masked(#[case] first: &str, #[case] second: &str) {
        assert_eq!(steady(first), steady(second));
    }

    #[rstest]
    #[case("Read-only file system", "Permission denied")]
    #[case("os error 30", "os error 13")]
    #[case("Process exited with code 1", "Process exited with code 127")]
    fn another_denial_stays_another(#[case] first: &str, #[case] second: &str) {
        assert_ne!(steady(first), steady(second));
    }
}
