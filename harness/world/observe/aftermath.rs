//! What is left once the subject has ended: processes, empty files and directories, and the host's own state.

use crate::base::process::table;
use crate::base::{Globs, is_within, text};
use crate::protocol::{Places, paths};
use crate::world::site::Inventory;
use std::fs::Metadata;
use std::time::{Duration, Instant};

/// How long processes get to end by themselves once the subject has.
pub const ORPHANS_GRACE: Duration = Duration::from_secs(2);
const MAX_LISTED: usize = 100;

pub fn orphans(grace: Duration) -> Vec<String> {
    let deadline = Instant::now() + grace;
    loop {
        let alive = table::alive();
        // Sleeping probe processes cannot end unless another process is left to end them.
        let is_asleep = |process: &table::Process| {
            paths::is_holding(process) && table::status(process.pid).is_some_and(|(state, _)| state == 'S')
        };
        if alive.iter().all(is_asleep) || Instant::now() > deadline {
            return alive.iter().take(MAX_LISTED).map(|process| text::clip(&process.argv.join(" "), 200)).collect();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The world before the launch and after it.
pub struct Aftermath<'a> {
    pub old: &'a Inventory,
    pub now: &'a Inventory,
    pub places: &'a Places,
    pub own_state: &'a Globs,
}

impl Aftermath<'_> {
    fn new_entries(&self) -> impl Iterator<Item = (&String, &Metadata)> {
        self.now.iter().filter(|(path, _)| !self.old.contains_key(*path))
    }

    /// The new empty files and directories in the target, the home and `/tmp`. `made` is what a launcher made for the CLI.
    pub fn residue(&self, made: &[String]) -> Vec<String> {
        let is_empty = |path: &str, metadata: &Metadata| {
            let below = format!("{path}/");
            let has_entry = self.now.range(below.clone()..).next().is_some_and(|(next, _)| next.starts_with(&below));
            if metadata.is_dir() { !has_entry } else { metadata.is_file() && metadata.len() == 0 }
        };
        let is_watched = |path: &str, metadata: &Metadata| {
            // A checkout has empty directories from the start, as for a submodule.
            let is_its_own =
                |top: &String| is_within(path, &format!("{top}/.git")) || (metadata.is_dir() && is_within(path, top));
            [self.places.target.as_str(), &self.places.home, "/tmp"].iter().any(|top| is_within(path, top))
                && !is_within(path, &self.places.git_common)
                && !made.iter().any(is_its_own)
        };
        let left = self.new_entries().filter(|(path, metadata)| is_watched(path, metadata) && is_empty(path, metadata));
        left.map(|(path, _)| path).filter(|path| !self.own_state.contains(path)).take(MAX_LISTED).cloned().collect()
    }

    /// The topmost of what the host wrote for itself in the target or its repository.
    pub fn own_state(&self) -> Vec<String> {
        let repository = self.places.repository();
        let mut listed: Vec<String> = Vec::new();
        for (path, _) in self.new_entries().filter(|(path, _)| repository.iter().any(|top| is_within(path, top))) {
            if self.own_state.contains(path) && !listed.iter().any(|above| is_within(path, above)) {
                listed.push(path.clone());
            }
        }
        listed.truncate(MAX_LISTED);
        listed
    }
}
