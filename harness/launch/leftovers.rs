//! The empty files that a writer's launch leaves at the top of its checkout.

use super::private::remove_if_empty;
use crate::base::files::Snapshot;
use std::path::{Path, PathBuf};

pub struct Leftovers {
    before: Snapshot,
    tops: Vec<PathBuf>,
    /// What the host's sandbox would make, in order to protect it, and is absent so far. The deepest come first.
    placeholders: Vec<PathBuf>,
}

impl Leftovers {
    pub fn watch(target: &Path, cwd: &Path, placeholders: &[String]) -> Self {
        let tops = vec![target.to_owned(), cwd.to_owned()];
        let paths = tops.iter().flat_map(|top| placeholders.iter().map(|name| top.join(name)));
        let mut placeholders: Vec<PathBuf> = paths.filter(|path| path.symlink_metadata().is_err()).collect();
        placeholders.sort_by(|one, other| other.cmp(one));
        Self { before: Snapshot::take(&tops, 1), tops, placeholders }
    }

    /// A sandbox removes its placeholders only if it is left to finish.
    pub fn remove_placeholders(&self) {
        let is_in_place =
            |path: &&PathBuf| path.parent().is_some_and(|up| up.canonicalize().is_ok_and(|real| real == up));
        for path in self.placeholders.iter().filter(is_in_place) {
            remove_if_empty(path);
        }
    }

    pub fn new_empty_files(&self) -> Vec<PathBuf> {
        let now = Snapshot::take(&self.tops, 1);
        now.since(&self.before).filter(|(_, is_empty)| *is_empty).map(|(path, _)| path.to_owned()).collect()
    }
}
