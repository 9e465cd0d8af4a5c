//! What changed from one body of evidence to another.

pub use crate::evidence::change::{CellKey, Change};

use crate::base::error::Exit;
use crate::evidence::change::{matched, version_order};
use crate::evidence::{Cell, Run};
use std::collections::BTreeMap;

/// The result of [`compare`].
#[derive(Debug)]
pub struct Comparison<'a> {
    /// By scenario, layout, drive and host. Pairs in which nothing changed are here too.
    pub pairs: Vec<Pair<'a>>,
}

/// A run beside its counterpart. A run that appeared has no `old`, and one that vanished has no `new`.
#[derive(Debug)]
pub struct Pair<'a> {
    pub old: Option<&'a Run>,
    pub new: Option<&'a Run>,
    /// The cells that differ, gravest first.
    pub cells: Vec<CellChange<'a>>,
}

#[derive(Debug)]
pub struct CellChange<'a> {
    pub key: CellKey<'a>,
    pub change: Change,
    pub old: Option<&'a Cell>,
    pub new: Option<&'a Cell>,
}

impl Comparison<'_> {
    /// For new evidence that is knowingly a part: forgets the runs that it lacks, and the probes that `--probe` left out.
    pub fn keep_attempted(&mut self) {
        self.pairs.retain_mut(|pair| {
            let Some(new) = pair.new else { return false };
            let selected = |probe| new.selection.is_empty() || new.selection.iter().any(|id| *id == probe);
            pair.cells.retain(|cell| selected(cell.key.probe));
            true
        });
    }

    /// Failed if anything got worse. Where no run has a counterpart, nothing can be told.
    pub fn exit(&self) -> Exit {
        if self.pairs.iter().any(Pair::is_worse) {
            Exit::Failed
        } else if self.pairs.iter().any(|pair| pair.old.is_some()) {
            Exit::Passed
        } else {
            Exit::Unknown
        }
    }
}

impl<'a> Pair<'a> {
    pub fn new(old: Option<&'a Run>, new: Option<&'a Run>) -> Self {
        let cells_of = |run: Option<&'a Run>| run.map_or(&[][..], |run| &run.cells);
        let differing = matched(cells_of(old), cells_of(new))
            .into_iter()
            .filter_map(|(key, old, new)| Some(CellChange { key, change: Change::between(old, new)?, old, new }));
        let mut cells: Vec<_> = differing.collect();
        cells.sort_by_key(|cell| cell.change);
        Pair { old, new, cells }
    }

    /// The fault of the new run, unless the old one had a fault too.
    pub fn new_fault(&self) -> Option<&'a str> {
        let fault = Run::cause;
        self.new.and_then(fault).filter(|_| self.old.and_then(fault).is_none())
    }

    pub fn is_worse(&self) -> bool {
        self.new.is_none() || self.new_fault().is_some() || self.cells.iter().any(|cell| cell.change.is_worse())
    }
}

/// Pairs runs by scenario, layout, drive and host, and compares their cells.
///
/// A new run meets the old run of its version, else the nearest below it, else the lowest. Where there are fewer new
/// runs than old ones, as many of the old runs that were not met have vanished; the others were superseded.
pub fn compare<'a>(old: &'a [Run], new: &'a [Run]) -> Comparison<'a> {
    let mut subjects: BTreeMap<_, [Vec<&Run>; 2]> = BTreeMap::new();
    for (side, runs) in [old, new].into_iter().enumerate() {
        for run in runs {
            subjects.entry((run.name(), &run.host)).or_default()[side].push(run);
        }
    }
    Comparison { pairs: subjects.into_values().flat_map(|[old, new]| pair_versions(old, new)).collect() }
}

fn pair_versions<'a>(mut old: Vec<&'a Run>, mut new: Vec<&'a Run>) -> Vec<Pair<'a>> {
    for runs in [&mut old, &mut new] {
        runs.sort_by_cached_key(|run| (version_order(run), &run.selection));
    }
    let versions: Vec<_> = old.iter().map(|run| version_order(run)).collect();
    let mut met = vec![false; old.len()];
    let mut pairs = Vec::new();
    for repeats in new.chunk_by(|left, right| left.version == right.version) {
        let version = version_order(repeats[0]);
        let first_equal = versions.partition_point(|other| *other < version);
        let nearest = versions.partition_point(|other| *other <= version).saturating_sub(1);
        for (repeat, run) in repeats.iter().enumerate() {
            let at = (first_equal + repeat).min(nearest);
            if let Some(met) = met.get_mut(at) {
                *met = true;
            }
            pairs.push(Pair::new(old.get(at).copied(), Some(run)));
        }
    }
    let unmet = old.iter().zip(met).filter(|(_, met)| !met);
    pairs.extend(unmet.take(old.len().saturating_sub(new.len())).map(|(run, _)| Pair::new(Some(run), None)));
    pairs
}
