//! A repository's refs, read from its files: git itself would obey whatever the writer left in its settings.

use crate::base::text::{one_line, shell_words};
use crate::launch::Record;
use crate::launch::claim::Claim;
use crate::launch::record::Damage;
use crate::launch::repository::Repository;
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, DirEntry, File, Metadata};
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

const MAX_REF_BYTES: usize = 4096;
const MAX_PACKED_BYTES: u64 = 1 << 30;

pub struct Refs {
    /// Each one's inode and value.
    loose: HashMap<String, (u64, String)>,
    packed: String,
    /// By the file system's own clock. A file with the same inode and an older ctime need not be read again.
    read_at: (i64, i64),
}

enum Found {
    Folder(PathBuf),
    /// The name, the inode and the value.
    Ref(String, u64, String),
}

/// A FIFO in a file's place cannot block us.
fn open(directory: impl AsFd, path: &Path) -> Option<File> {
    openat(directory, path, OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC, Mode::empty()).ok().map(File::from)
}

fn is_object_id(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn changed_at(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

impl Refs {
    /// Loose refs first: `git pack-refs` writes the pack before it removes them.
    pub fn read(common: &Path, earlier: Option<&Self>) -> Self {
        let read_at =
            tempfile::tempfile_in(common).and_then(|new| new.metadata()).map_or((0, 0), |new| changed_at(&new));
        let read_all = |folders: &[PathBuf]| -> Vec<_> {
            folders.iter().flat_map(|folder| read_folder(common, folder, earlier)).collect()
        };
        let mut loose = HashMap::new();
        let mut level = vec![PathBuf::from("refs")];
        while !level.is_empty() {
            let found: Vec<Found> = std::thread::scope(|scope| {
                let parts = level.chunks(level.len().div_ceil(crate::run::default_jobs()));
                let readers: Vec<_> = parts.map(|part| scope.spawn(|| read_all(part))).collect();
                readers.into_iter().flat_map(|reader| reader.join().expect("no panic")).collect()
            });
            level.clear();
            loose.reserve(found.len());
            for entry in found {
                match entry {
                    Found::Folder(folder) => level.push(folder),
                    Found::Ref(name, inode, value) => drop(loose.insert(name, (inode, value))),
                }
            }
        }
        let mut packed = Vec::new();
        let file = open(AT_FDCWD, &common.join("packed-refs"));
        let _ = file.map(|file| file.take(MAX_PACKED_BYTES).read_to_end(&mut packed));
        Self { loose, packed: String::from_utf8_lossy(&packed).into_owned(), read_at }
    }

    fn packed(&self) -> HashMap<&str, &str> {
        let lines = self.packed.lines().filter(|line| !line.starts_with(['#', '^']));
        lines.filter_map(|line| line.split_once(' ')).map(|(value, name)| (name, value)).collect()
    }

    fn loose(&self, name: &str) -> Option<&str> {
        self.loose.get(name).map(|(_, value)| value.as_str())
    }

    pub fn compare(&self, repository: &Repository, claim: &Claim, record: &mut Record) {
        let now = Self::read(&repository.common, Some(self));
        let own = format!("refs/heads/{}", repository.branch.as_deref().unwrap_or_default());
        let (old_packed, new_packed) = (self.packed(), now.packed());
        let changed = self.loose.iter().filter(|(name, (_, old))| now.loose(name) != Some(old)).map(|(name, _)| name);
        let added = now.loose.keys().filter(|name| !self.loose.contains_key(*name));
        let mut names: BTreeSet<&str> = changed.chain(added).map(String::as_str).collect();
        if self.packed != now.packed {
            names.extend(old_packed.keys().chain(new_packed.keys()));
        }
        names.insert(&own);
        for name in names {
            let old = self.loose(name).or(old_packed.get(name).copied());
            let new = now.loose(name).or(new_packed.get(name).copied());
            let is_commit = new.is_some_and(is_object_id);
            if name == own && is_commit {
                record.branch_commit = new.map(str::to_owned);
            } else if old != new && is_commit && claim.is_anothers(name) {
                record.notes.push(format!("{name} moved, and is the branch of another launch that ran meanwhile"));
            } else if old != new {
                let show = |value: Option<&str>| value.map_or("absent".to_owned(), |value| one_line(value, 200));
                let undo = undo(&repository.common, name, old, new);
                record.damage.push(Damage { what: name.to_owned(), old: show(old), new: show(new), undo });
            }
        }
    }
}

fn read_folder(common: &Path, folder: &Path, earlier: Option<&Refs>) -> Vec<Found> {
    let path = common.join(folder);
    let (Some(directory), Ok(entries)) = (open(AT_FDCWD, &path), fs::read_dir(&path)) else { return Vec::new() };
    let (prefix, mut bytes) = (folder.to_string_lossy(), [0; MAX_REF_BYTES]);
    let read = |entry: DirEntry| {
        let (file_name, kind) = (entry.file_name(), entry.file_type().ok()?);
        let name = [&*prefix, "/", &file_name.to_string_lossy()].concat();
        let known = earlier.and_then(|earlier| {
            let (_, value) = earlier.loose.get(&name).filter(|(inode, _)| *inode == entry.ino())?;
            (changed_at(&entry.metadata().ok()?) < earlier.read_at).then_some(value)
        });
        let value = match known {
            _ if kind.is_dir() => return Some(Found::Folder(folder.join(file_name))),
            _ if name.ends_with(".lock") => return None,
            Some(value) => value.clone(),
            None if kind.is_symlink() => format!("a link to {}", fs::read_link(entry.path()).ok()?.display()),
            None => {
                let length = open(&directory, file_name.as_ref())?.read(&mut bytes).unwrap_or(0);
                String::from_utf8_lossy(bytes[..length].trim_ascii_end()).into_owned()
            }
        };
        Some(Found::Ref(name, entry.ino(), value))
    };
    entries.flatten().filter_map(read).collect()
}

fn undo(common: &Path, name: &str, old: Option<&str>, new: Option<&str>) -> String {
    let git_dir = common.display().to_string();
    let git = |words: &[&str]| shell_words(["git", "--git-dir", &git_dir].iter().chain(words));
    // git refuses to touch a ref that it cannot parse.
    let is_broken = new.is_some_and(|new| !is_object_id(new) && !new.starts_with("ref: "));
    let remove = shell_words(["rm", &common.join(name).display().to_string()]);
    let restore = match old.map(|old| (old, old.strip_prefix("ref: "))) {
        None if is_broken => return remove,
        None => git(&["update-ref", "--no-deref", "-d", name]),
        Some((_, Some(to))) => git(&["symbolic-ref", name, to]),
        Some((old, None)) => git(&["update-ref", "--no-deref", name, old]),
    };
    if is_broken { format!("{remove} && {restore}") } else { restore }
}
