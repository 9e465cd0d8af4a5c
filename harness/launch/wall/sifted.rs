//! A kept directory in which the host also stores what a later session obeys, such as memory or saved grants.
//!
//! A mount can close only a name that is there already. So the CLI works in a stand-in, and its files are carried over
//! once it has ended, except for those under a barred name.

use super::Wall;
use super::host_state::make_directory;
use crate::base::{Globs, fits};
use crate::launch::OnFile;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::WalkDir;

/// Some hosts put only this much of a session's id into the names of its files.
const SHORT_ID: usize = 8;

/// The patterns start at the kept directory.
pub struct Rules {
    pub barred: Vec<String>,
    pub copied: Vec<String>,
    /// Names of files that are not worth keeping, or would spoil the user's, as a database's journal would.
    pub fresh: Vec<String>,
}

pub struct Sifted {
    real: PathBuf,
    stand_in: PathBuf,
    barred: Globs,
    fresh: Vec<String>,
    /// The files of the resumed session, as they were when the CLI got them.
    resumed: BTreeMap<PathBuf, Stamp>,
}

type Stamp = (u64, SystemTime);

fn stamp(path: &Path) -> io::Result<Stamp> {
    let found = path.metadata()?;
    Ok((found.len(), found.modified()?))
}

fn depth(patterns: &[String]) -> usize {
    patterns.iter().map(|pattern| Path::new(pattern).components().count()).max().unwrap_or(0)
}

/// In one step, so that no reader sees half of it.
fn copy_file(from: &Path, to: &Path) -> Result<(), String> {
    let directory = make_directory(to.parent().unwrap_or(to))?;
    let whole = tempfile::NamedTempFile::new_in(directory).on("write", to)?;
    fs::copy(from, whole.path()).on("write", to)?;
    whole.persist(to).map(drop).map_err(|failure| failure.error).on("write", to)
}

impl Sifted {
    /// Both directories exist and have no links in their paths. `session` is the one to resume.
    pub fn build(
        wall: &mut Wall,
        real: &Path,
        stand_in: &Path,
        rules: Rules,
        session: Option<&str>,
    ) -> Result<Self, String> {
        wall.replace(real, stand_in);
        let (barred, copied) = (Globs::new(&rules.barred)?, Globs::new(&rules.copied)?);
        let short_id: Option<String> = session.map(|id| id.chars().take(SHORT_ID).collect());
        let deepest = if short_id.is_some() { usize::MAX } else { depth(&rules.barred).max(depth(&rules.copied)) };
        let mut resumed = BTreeMap::new();
        let mut walk = WalkDir::new(real).min_depth(1).max_depth(deepest).into_iter();
        while let Some(entry) = walk.next() {
            let Ok(entry) = entry else { continue };
            let inner = entry.path().strip_prefix(real).unwrap_or(entry.path());
            let (name, copy) = (inner.to_string_lossy(), stand_in.join(inner));
            let is_resumed = short_id.as_ref().is_some_and(|id| name.contains(id));
            if barred.contains(&name) {
                wall.protect(entry.path());
                // It may be a link into a repository of dotfiles, in which a writer is at work.
                entry.path().canonicalize().iter().for_each(|linked| wall.protect(linked));
                if entry.file_type().is_dir() {
                    walk.skip_current_dir();
                }
            } else if entry.file_type().is_file() && (is_resumed || copied.contains(&name)) {
                copy_file(entry.path(), &copy)?;
                if is_resumed {
                    resumed.insert(inner.to_owned(), stamp(&copy).on("read", &copy)?);
                }
            }
        }
        Ok(Self { real: real.to_owned(), stand_in: stand_in.to_owned(), barred, fresh: rules.fresh, resumed })
    }

    /// Call it when nothing runs behind the wall any more. It gives a note for each file that is lost.
    pub fn carry_over(&self) -> Vec<String> {
        let entries = WalkDir::new(&self.stand_in).sort_by_file_name().into_iter().flatten();
        let plain_files = entries.filter(|entry| entry.file_type().is_file());
        plain_files.filter_map(|entry| self.carry(entry.path()).err()).collect()
    }

    fn carry(&self, file: &Path) -> Result<(), String> {
        let inner = file.strip_prefix(&self.stand_in).unwrap_or(file);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let place = self.real.join(inner);
        let is_there = place.symlink_metadata().is_ok();
        if inner.ancestors().any(|above| self.barred.contains(&above.to_string_lossy())) {
            // One that is there was mounted, and this is only the mount's place.
            return match is_there {
                true => Ok(()),
                false => Err(format!("{} is not kept, as a later session would obey it", place.display())),
            };
        }
        if self.fresh.iter().any(|pattern| fits(&name, pattern)) {
            return Ok(());
        }
        if place.ancestors().any(Path::is_symlink) {
            return Err(format!("{} is not kept, as a link leads there", place.display()));
        }
        match self.resumed.get(inner) {
            Some(before) if stamp(file).on("read", file)? == *before => Ok(()),
            Some(_) => copy_file(file, &place),
            None if !is_there => copy_file(file, &place),
            // A log that all sessions share, of which the CLI has seen nothing.
            None if name.ends_with(".jsonl") => {
                let mut log = File::options().append(true).open(&place).on("write", &place)?;
                io::copy(&mut File::open(file).on("read", file)?, &mut log).map(drop).on("write", &place)
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Rules, Sifted, Wall};
    use crate::base::files::{plant, read};
    use rstest::rstest;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    fn sifted(top: &Path, had: &[&str], session: Option<&str>) -> Sifted {
        let [real, stand_in] = ["real", "stand-in"].map(|name| top.canonicalize().unwrap().join(name));
        for directory in [&real, &stand_in] {
            std::fs::create_dir(directory).unwrap();
        }
        for name in had {
            plant(real.join(name), "old\n").unwrap();
        }
        let rules = Rules {
            barred: vec!["*/memory".into(), "*/grants*.toml".into()],
            copied: vec!["*/.owner".into()],
            fresh: vec!["*.db*".into()],
        };
        Sifted::build(&mut Wall::new(Path::new("bwrap")), &real, &stand_in, rules, session).unwrap()
    }

    #[rstest]
    #[case::a_new_session("shop/chats/new.json", Some("new\n"), 0)]
    #[case::the_resumed_session("shop/chats/12345678.jsonl", Some("new\n"), 0)]
    #[case::another_session("shop/chats/other.json", Some("old\n"), 0)]
    #[case::a_shared_log("events.jsonl", Some("old\nnew\n"), 0)]
    #[case::a_copied_file("shop/.owner", Some("old\n"), 0)]
    #[case::a_journal("index.db-wal", None, 0)]
    #[case::new_memory("shop/memory/notes.md", None, 1)]
    #[case::memory_of_an_unknown_project("blog/memory/deep/notes.md", None, 1)]
    #[case::new_grants("shop/grants_editor.toml", None, 1)]
    #[case::the_users_grants("shop/grants.toml", Some("old\n"), 0)]
    fn sessions_are_kept_and_orders_are_not(#[case] name: &str, #[case] left: Option<&str>, #[case] notes: usize) {
        let top = tempfile::tempdir().unwrap();
        let had =
            ["shop/chats/12345678.jsonl", "shop/chats/other.json", "events.jsonl", "shop/.owner", "shop/grants.toml"];
        let sifted = sifted(top.path(), &had, Some("12345678-abcd"));
        assert_eq!(read(sifted.stand_in.join("shop/.owner")).as_deref(), Some("old\n"));
        let written = sifted.stand_in.join(name);
        plant(&written, "new\n").unwrap();
        std::fs::File::open(written).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(sifted.carry_over().len(), notes);
        assert_eq!(read(sifted.real.join(name)).as_deref(), left);
    }

    #[test]
    fn an_untouched_copy_does_not_undo_what_was_written_meanwhile() {
        let top = tempfile::tempdir().unwrap();
        let sifted = sifted(top.path(), &["shop/12345678-other/chat.jsonl"], Some("12345678-abcd"));
        let real = sifted.real.join("shop/12345678-other/chat.jsonl");
        plant(&real, "later\n").unwrap();
        assert!(sifted.carry_over().is_empty());
        assert_eq!(read(real).as_deref(), Some("later\n"));
    }

    #[test]
    fn links_are_neither_carried_nor_followed() {
        let top = tempfile::tempdir().unwrap();
        let sifted = sifted(top.path(), &["shop/memory/notes.md"], None);
        symlink("shop/memory", sifted.real.join("alias")).unwrap();
        symlink(sifted.real.join("shop/memory/notes.md"), sifted.stand_in.join("link")).unwrap();
        plant(sifted.stand_in.join("alias/more.md"), "new\n").unwrap();
        assert_eq!(sifted.carry_over().len(), 1);
        assert!(!sifted.real.join("shop/memory/more.md").exists() && !sifted.real.join("link").exists());
    }
}
