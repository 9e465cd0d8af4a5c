//! A writer's private git directories: one for its checkout, and one for each repository inside it.
//!
//! Behind the wall each stands in the real one's place. Afterwards the writer's branch, new objects and index are
//! brought over. What a copy holds is only ever read as data: git never runs with its settings.

mod bring_over;
mod copy;
mod discarded;
mod index;
mod nested;
mod objects;
mod operation;
mod refs;
mod steering;

use super::git::Git;
use super::record::Kept;
use super::repository::Repository;
use super::wall::Wall;
use super::{OnFile, Ready, Record, remove_tree, replace_file};
use crate::base::files;
use crate::base::text::shell_words;
use copy::Copy;
use nested::Nested;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

/// In the scratch directory. It exists for as long as something may be left to bring over.
const LEDGER: &str = "git/ledger.json";

/// All that it takes to bring the work over, so that a later launch can do it for one that was cut off.
#[derive(Serialize, Deserialize)]
pub struct PrivateGit {
    scratch: PathBuf,
    /// The writer's own checkout comes first.
    copies: Vec<Copy>,
    nested: Nested,
    /// Empty files and directories that were made in the checkout, so that a mount could lie on them.
    placeholders: Vec<PathBuf>,
}

pub fn holds_work(scratch: &Path) -> bool {
    scratch.join(LEDGER).exists()
}

impl PrivateGit {
    pub fn prepare(repository: &Repository, git: &Git, scratch: &Path, wall: &mut Wall) -> Ready<Self> {
        let store = scratch.join("git");
        remove_tree(&store)?;
        let copy = |number: usize, repository: &Repository| {
            Copy::make(repository, git, &store.join(number.to_string()), &operation::shelf(scratch, repository))
        };
        let look_around = || -> Ready<_> {
            let nested = Nested::find(&repository.target);
            let inner = nested.repositories();
            let all = inner.iter().chain([repository]);
            let steering = all.map(|one| steering::paths(git, one)).collect::<Ready<Vec<_>>>()?;
            Ok((nested, inner, steering.concat()))
        };
        let (own, around) = rayon::join(|| copy(0, repository), look_around);
        let (nested, inner, steering) = around?;
        let mut copies = vec![own?];
        for repository in &inner {
            copies.push(copy(copies.len(), repository)?);
        }
        nested.protect(wall, &inner);
        copies.iter().for_each(|copy| copy.mount(wall));
        let placeholders = steering::protect(&steering, &copies, wall)?;
        let private = Self { scratch: scratch.to_owned(), copies, nested, placeholders };
        replace_file(&scratch.join(LEDGER), serde_json::to_vec(&private).map_err(|error| error.to_string())?)?;
        Ok(private)
    }

    /// What a launch has left that was cut off, or that could not bring its work over.
    pub fn left_in(scratch: &Path) -> Option<Self> {
        serde_json::from_str(&files::read(scratch.join(LEDGER))?).ok()
    }

    /// Where the commits lie until they are brought over.
    pub fn whereabouts(&self) -> Vec<Kept> {
        let kept = |copy: &Copy| Kept {
            repository: copy.real.target.clone(),
            what: copy.line().to_owned(),
            commit: None,
            at: copy.root.display().to_string(),
        };
        self.copies.iter().map(kept).collect()
    }

    /// How to get at the commits while they are not brought over.
    pub fn advice(&self) -> String {
        let own = &self.copies[0];
        let (target, root) = (own.real.target.display().to_string(), own.root.display().to_string());
        format!(
            "its commits are kept in {}. The next launch in this checkout brings them over; or fetch them: {}",
            self.scratch.join("git").display(),
            shell_words(["git", "-C", &target, "fetch", &root, own.line()])
        )
    }

    /// Call it once nothing runs behind the wall. After an error, all is left as it is for another try.
    pub fn bring_over(&self, git: &Git, record: &mut Record) -> Result<(), String> {
        for path in &self.placeholders {
            remove_if_empty(path);
        }
        self.copies.iter().try_for_each(|copy| copy.make_safe(record))?;
        let adopted = self.nested.settle_new(git, &self.copies, record);
        // Submodules first, so that no commit arrives before those that it names.
        let bring = |(number, copy): (usize, &Copy)| {
            let shelf = operation::shelf(&self.scratch, &copy.real);
            bring_over::all(copy, number > 0, &git.within(&copy.real), &shelf, record)
        };
        let outcomes: Vec<Result<(), String>> = self.copies.iter().enumerate().rev().map(bring).collect();
        outcomes.into_iter().chain([adopted]).collect::<Result<(), String>>()?;
        let ledger = self.scratch.join(LEDGER);
        fs::remove_file(&ledger).on("remove", &ledger)?;
        record.notes.extend(remove_tree(&self.scratch.join("git")).err());
        Ok(())
    }
}

pub fn remove_if_empty(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(found) if found.is_file() && found.len() == 0 => fs::remove_file(path).is_ok(),
        _ => fs::remove_dir(path).is_ok(),
    }
}
