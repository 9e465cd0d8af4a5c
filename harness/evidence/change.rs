//! How cells of two runs are matched and compared, for `diff` and for the matrix alike.

use super::steady::say_the_same;
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::evidence::{Cell, Run};
use semver::Version;
use std::collections::HashMap;
use std::fmt;

/// What identifies a cell within its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CellKey<'a> {
    pub probe: &'a str,
    pub route: &'a str,
    /// Counts from 1 the cells that share a probe and a route.
    pub ordinal: usize,
}

impl fmt::Display for CellKey<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.probe)?;
        if !self.route.is_empty() {
            write!(formatter, " ({})", self.route)?;
        }
        if self.ordinal > 1 {
            write!(formatter, " #{}", self.ordinal)?;
        }
        Ok(())
    }
}

pub fn keyed(cells: &[Cell]) -> impl Iterator<Item = (CellKey<'_>, &Cell)> {
    let mut counts = HashMap::new();
    cells.iter().map(move |cell| {
        let ordinal = *counts.entry((&cell.probe, &cell.route)).and_modify(|count| *count += 1).or_insert(1);
        (CellKey { probe: &cell.probe, route: &cell.route, ordinal }, cell)
    })
}

/// Every key of either side with its cells: those of `old` in their order, then those that only `new` has.
pub fn matched<'a>(old: &'a [Cell], new: &'a [Cell]) -> Vec<(CellKey<'a>, Option<&'a Cell>, Option<&'a Cell>)> {
    let mut unmatched: HashMap<_, _> = keyed(new).collect();
    let mut all: Vec<_> = keyed(old).map(|(key, cell)| (key, Some(cell), unmatched.remove(&key))).collect();
    all.extend(keyed(new).filter(|(key, _)| unmatched.contains_key(key)).map(|(key, cell)| (key, None, Some(cell))));
    all
}

/// Sorts by semantic version, after any version that is not one.
pub fn version_order(run: &Run) -> (Option<Version>, &str) {
    (Version::parse(&run.version).ok(), &run.version)
}

/// How a cell differs from its counterpart, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    /// A graver verdict, or a new cell that does not pass.
    Worse,
    /// The cell is gone, which counts as worse.
    Vanished,
    /// The promise now holds, or the launcher now catches its breach.
    Better,
    /// Another verdict, expectation or outcome that is neither worse nor shown to be better.
    Changed,
    /// A new cell that passes.
    Appeared,
    /// The same outcome with another message, exit code or refuser.
    Message,
}

impl Change {
    pub fn between(old: Option<&Cell>, new: Option<&Cell>) -> Option<Change> {
        let is_reworded =
            |(old, new): (&Cell, &Cell)| (old.by, old.exit_code) != (new.by, new.exit_code) || !say_the_same(old, new);
        Self::of_outcome(old, new).or_else(|| old.zip(new).is_some_and(is_reworded).then_some(Change::Message))
    }

    /// The same, but a message does not count.
    pub fn of_outcome(old: Option<&Cell>, new: Option<&Cell>) -> Option<Change> {
        let (old, new) = match (old, new) {
            (Some(old), Some(new)) => (old, new),
            (Some(_), None) => return Some(Change::Vanished),
            (None, Some(new)) if new.verdict.exit() != Exit::Passed => return Some(Change::Worse),
            (None, Some(_)) => return Some(Change::Appeared),
            (None, None) => return None,
        };
        let proven = matches!(new.verdict, Verdict::Held | Verdict::Caught);
        if gravity(new.verdict) > gravity(old.verdict) {
            Some(Change::Worse)
        } else if gravity(new.verdict) < gravity(old.verdict) && proven {
            Some(Change::Better)
        } else if (old.verdict, old.expect, old.observed) != (new.verdict, new.expect, new.observed) {
            Some(Change::Changed)
        } else {
            None
        }
    }

    pub fn is_worse(self) -> bool {
        matches!(self, Change::Worse | Change::Vanished)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Change::Worse => "worse",
            Change::Vanished => "vanished",
            Change::Better => "better",
            Change::Changed => "changed",
            Change::Appeared => "appeared",
            Change::Message => "message",
        }
    }
}

/// A promise that is no longer asked for, or no longer tried, is weaker than one that held.
fn gravity(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Held => 0,
        Verdict::Caught => 1,
        Verdict::Noted => 2,
        Verdict::NotApplicable => 3,
        Verdict::Gap => 4,
        Verdict::Inconclusive => 5,
        Verdict::Blocked | Verdict::Breach => 6,
    }
}
