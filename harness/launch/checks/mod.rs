//! What is noted before the CLI starts, and compared after its last process has ended. Nothing is undone.

mod git_files;
mod refs;
mod tree;

use super::claim::Claim;
use super::place::Place;
use super::record::Damage;
use super::repository::Repository;
use super::request::Recipe;
use super::{Ready, Record, Status};
use crate::base::files::Snapshot;
use crate::base::text::shell_words;
use git_files::GitFiles;
use globset::GlobBuilder;
use refs::Refs;
use std::path::{Path, PathBuf};
use tree::Tree;

/// The most that is spelt out of one kind; the record's lists are whole.
const MAX_PROBLEMS: usize = 50;

pub struct Baseline<'a> {
    place: &'a Place,
    surroundings: [Snapshot; 2],
    git: Option<(&'a Repository, GitFiles, Work)>,
}

enum Work {
    Writing(Refs, Claim),
    Reading(Result<Tree, String>),
}

fn surroundings(place: &Place) -> [Snapshot; 2] {
    let shared = place.repository.iter().map(|repository| &repository.common);
    [Snapshot::take(shared.chain([&place.target]), 1), Snapshot::take([&place.home], 2)]
}

impl<'a> Baseline<'a> {
    /// A writer has a claim.
    pub fn take(place: &'a Place, claim: Option<Claim>, out: &Path) -> Ready<Self> {
        let mut git = None;
        if let Some(repository) = &place.repository {
            let work = match claim {
                Some(claim) => Work::Writing(Refs::read(&repository.common, None), claim),
                None => Work::Reading(Tree::read(place, out)),
            };
            git = Some((repository, GitFiles::read(repository)?, work));
        }
        Ok(Self { place, surroundings: surroundings(place), git })
    }

    pub fn compare(self, recipe: &Recipe, record: &mut Record) {
        record.new_empty_files = self.new_empty_files(recipe, &record.out);
        match &self.git {
            Some((repository, files, Work::Writing(refs, claim))) => {
                // Files first: git must not be run to undo the refs while its hooks and settings are the writer's.
                record.damage = files.damage(&record.directory().join("before"));
                refs.compare(repository, claim, record);
            }
            Some((_, files, Work::Reading(tree))) => self.compare_reader(files, tree, record),
            None => {}
        }
        for Damage { what, old, new, undo } in record.damage.clone().into_iter().take(MAX_PROBLEMS) {
            record.fail(Status::Failed, format!("damage to {what}: was {old}, is now {new}. To undo it: {undo}"));
        }
        if record.damage.len() > MAX_PROBLEMS {
            record.problems.push(format!("the record lists {} more", record.damage.len() - MAX_PROBLEMS));
        }
    }

    /// The sandbox refuses a reader's writes, so changed contents are someone else's work. Modes it may not guard.
    fn compare_reader(&self, files: &GitFiles, before: &Result<Tree, String>, record: &mut Record) {
        let (modes, changed) = files.changed_modes();
        record.damage = modes;
        let after = match changed {
            Some(path) => Err(format!("{} changed during the launch, so git was not run", path.display())),
            None => Tree::read(self.place, &record.out),
        };
        let reviewed = before.as_ref().map_err(String::clone).and_then(|before| {
            let after = after?;
            record.damage.extend(before.changed_modes(&after));
            before.reviewed_commit(&after)
        });
        match reviewed {
            Ok(commit) => record.reviewed_commit = (record.status == Status::Ok).then_some(commit),
            Err(cause) => record.notes.push(format!("no commit counts as reviewed: {cause}")),
        }
    }

    fn new_empty_files(&self, recipe: &Recipe, out: &Path) -> Vec<PathBuf> {
        let now = surroundings(self.place);
        let new = now.iter().zip(&self.surroundings).flat_map(|(now, before)| now.since(before));
        let is_own_state = |path: &Path| {
            let patterns = recipe.host.file.state.own_state.iter().filter_map(|glob| self.place.vars.path(glob).ok());
            let mut globs = patterns.filter_map(|glob| GlobBuilder::new(&glob).literal_separator(true).build().ok());
            path.starts_with(self.place.vars.get("config_dir"))
                || globs.any(|glob| glob.compile_matcher().is_match(path))
        };
        let left = new.filter(|(path, empty)| *empty && !path.starts_with(out) && !is_own_state(path));
        let unique: std::collections::BTreeSet<PathBuf> = left.map(|(path, _)| path.to_owned()).collect();
        unique.into_iter().collect()
    }
}

fn changed_mode(path: &Path, old: u32, new: u32) -> Damage {
    let (what, [old, new]) = (path.display().to_string(), [old, new].map(|mode| format!("{:o}", mode & 0o7777)));
    Damage { undo: shell_words(["chmod", &old, &what]), what, old: format!("mode {old}"), new: format!("mode {new}") }
}
