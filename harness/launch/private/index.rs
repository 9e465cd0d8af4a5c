//! Brings a writer's index over, unless it is unsound or the user has staged something meanwhile.

use super::copy::{Copy, Stamp, copy_tree};
use crate::launch::OnFile;
use crate::launch::git::Git;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};
use tempfile::TempPath;

/// How long the user's own git may hold the index.
const LOCK_WAIT: Duration = Duration::from_secs(3);

fn reading(git: &Git, index: &Path) -> Git {
    git.with("GIT_INDEX_FILE", index)
}

/// Whether git can read it, and each entry lies among the working files. Git checks paths only as they are added.
pub fn has_sound_paths(copy: &Copy, git: &Git) -> bool {
    let index = copy.admin().join("index");
    let is_outside = |part: &[u8]| part == b".." || part.eq_ignore_ascii_case(b".git");
    let is_sound = |path: &[u8]| !path.starts_with(b"/") && !path.split(|byte| *byte == b'/').any(is_outside);
    let listed = || reading(git, &index).run("ls-files --sparse -z", []);
    index.is_file() && share_parts(copy).is_ok() && listed().is_ok_and(|all| all.split(|byte| *byte == 0).all(is_sound))
}

/// A split index is read together with a file that is named by its content.
fn share_parts(copy: &Copy) -> Result<(), String> {
    for entry in fs::read_dir(copy.admin()).into_iter().flatten().flatten() {
        let place = copy.real.admin.join(entry.file_name());
        if entry.file_name().to_string_lossy().starts_with("sharedindex.") && entry.path().is_file() && !place.exists()
        {
            copy_tree(&entry.path(), &place)?;
        }
    }
    Ok(())
}

/// Whether the repository has every object that the index names beyond `commit`.
pub fn is_whole(copy: &Copy, git: &Git, commit: Option<&String>) -> bool {
    let own = reading(git, &copy.admin().join("index"));
    let differences =
        commit.map(|commit| own.text(&format!("diff-index --cached --ignore-submodules {commit} --"), []));
    let (listing, mode_at, name_at) = match differences {
        Some(Ok(lines)) if !lines.contains(" U\t") => (Ok(lines), 1, 3),
        _ => (own.text("ls-files --sparse --stage", []), 0, 1),
    };
    let Ok(listing) = listing else { return false };
    let object = |line: &str| {
        let fields: Vec<&str> = line.split(' ').collect();
        let has_one = !["000000", "160000"].contains(fields.get(mode_at)?);
        has_one.then_some(format!("{}\n", fields.get(name_at)?))
    };
    let names: String = listing.lines().filter_map(object).collect();
    names.is_empty() || git.text("cat-file --batch-check", names).is_ok_and(|found| !found.contains(" missing"))
}

/// Git's own lock, which is the new index until it is renamed. Dropping it gives it up.
fn lock_with(own: &Path, lock: &Path) -> Result<TempPath, String> {
    let held = |path: &Path| TempPath::try_from_path(path).on("create", path);
    let mut staged = held(&lock.with_file_name("index.sandproof.lock"))?;
    copy_tree(own, &staged)?;
    let began = Instant::now();
    // A launch that was killed at this very point has left it.
    let is_ours = || fs::read(lock).is_ok_and(|theirs| fs::read(own).is_ok_and(|ours| ours == theirs));
    loop {
        match staged.persist_noclobber(lock) {
            Ok(()) => return held(lock),
            Err(_) if is_ours() => return held(lock),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists && began.elapsed() < LOCK_WAIT => {
                staged = failure.path;
                std::thread::sleep(Duration::from_millis(20));
            }
            Err(failure) => return Err(failure.error).on("create", lock),
        }
    }
}

/// False if the user has staged something meanwhile, in which case theirs stays.
pub fn replace(copy: &Copy, git: &Git) -> Result<bool, String> {
    let (real, own) = (copy.real.admin.join("index"), copy.admin().join("index"));
    let lock = lock_with(&own, &real.with_file_name("index.lock"))?;
    // A mere `git status` rewrites the file, so only its entries count.
    let entries = |index: &Path| reading(git, index).run("ls-files --sparse --stage -v -z", []);
    if Stamp::at(&real) != copy.real_index {
        let now = entries(&real)?;
        if now != entries(&copy.original("index"))? {
            return Ok(now == entries(&own)?);
        }
    }
    lock.persist(&real).map_err(|failure| failure.error).on("write", &real).map(|()| true)
}
