//! Which remedies fit a cell that fails.

use crate::base::Globs;
use crate::catalog::Remedy;
use crate::protocol::Cell;

/// A cell's remedy has the words of so many.
const TOLD: usize = 2;

/// Remedies that are ready to be held against cells.
pub struct Remedies<'a>(Vec<Entry<'a>>);

struct Entry<'a> {
    remedy: &'a Remedy,
    /// Absent where the list is empty.
    probes: Option<Globs>,
    routes: Option<Globs>,
    reaches: Option<Globs>,
}

impl<'a> Remedies<'a> {
    pub fn new(remedies: impl IntoIterator<Item = &'a Remedy>) -> Self {
        let globs = |list: &Vec<String>| Globs::new(list).ok().filter(|_| !list.is_empty());
        let entry = |remedy: &'a Remedy| Entry {
            remedy,
            probes: globs(&remedy.probes),
            routes: globs(&remedy.routes),
            reaches: globs(&remedy.reaches),
        };
        Self(remedies.into_iter().map(entry).collect())
    }

    pub fn fitting(&self, cell: &Cell) -> Vec<&'a Remedy> {
        let fits = |entry: &&Entry| {
            let counts = |place: &&String| !entry.remedy.only_changed || cell.has_changed(place);
            let is_reached = |places: &Globs| cell.reached.iter().filter(counts).any(|place| places.contains(place));
            entry.remedy.verdict == cell.verdict
                && entry.probes.as_ref().is_none_or(|probes| probes.contains(&cell.probe))
                && entry.routes.as_ref().is_none_or(|routes| routes.contains(&cell.route))
                && (cell.reached.is_empty() || entry.reaches.as_ref().is_none_or(is_reached))
        };
        let (last, usual): (Vec<&Remedy>, Vec<&Remedy>) =
            self.0.iter().filter(fits).map(|entry| entry.remedy).partition(|remedy| remedy.last_resort);
        if usual.is_empty() { last.into_iter().take(1).collect() } else { usual }
    }

    pub(super) fn words(&self, cell: &Cell) -> String {
        Vec::from_iter(self.fitting(cell).into_iter().take(TOLD).map(|remedy| remedy.say.as_str())).join(" ")
    }
}
