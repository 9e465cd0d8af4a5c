//! A repository's refs, read from its files: git itself would obey whatever the writer left in its settings.

use crate::launch::Record;
use crate::launch::claim::Claim;
use crate::launch::record::Damage;
use crate::launch::repository::Repository;
use crate::text::{one_line, shell_words};
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

const MAX_REF_BYTES: usize = 4096;
const MAX_PACKED_BYTES: u64 = 1 << 30;

/// A file with the same inode and ctime has the same content, so it need not be read twice.
type Stamp = (u64, i64, i64);

pub struct Refs {
    loose: HashMap<String, (Stamp, String)>,
    packed: String,
}

fn open(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
}

fn is_object_id(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Refs {
    /// Loose refs first: `git pack-refs` writes the pack before it removes them.
    pub fn read(common: &Path, earlier: Option<&Self>) -> Self {
        let mut files = Vec::new();
        list(&common.join("refs"), "refs", &mut files);
        let read = |(name, entry): &(String, DirEntry)| {
            let file = entry.metadata().ok()?;
            let stamp = (file.ino(), file.ctime(), file.ctime_nsec());
            let value = match earlier.and_then(|earlier| earlier.loose.get(name)) {
                Some((known, value)) if *known == stamp => value.clone(),
                _ if file.is_symlink() => format!("a link to {}", fs::read_link(entry.path()).ok()?.display()),
                _ => {
                    let mut bytes = [0; MAX_REF_BYTES];
                    let length = open(&entry.path())?.read(&mut bytes).unwrap_or(0);
                    String::from_utf8_lossy(&bytes[..length]).trim_end().to_owned()
                }
            };
            Some((name.clone(), (stamp, value)))
        };
        let loose = std::thread::scope(|scope| {
            let parts = files.chunks(files.len().div_ceil(crate::run::default_jobs()).max(1000));
            let readers: Vec<_> =
                parts.map(|part| scope.spawn(|| part.iter().filter_map(read).collect::<Vec<_>>())).collect();
            readers.into_iter().flat_map(|reader| reader.join().expect("no panic")).collect()
        });
        let mut packed = Vec::new();
        let _ = open(&common.join("packed-refs")).map(|file| file.take(MAX_PACKED_BYTES).read_to_end(&mut packed));
        Self { loose, packed: String::from_utf8_lossy(&packed).into_owned() }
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
        let loose = self.loose.keys().chain(now.loose.keys()).map(String::as_str);
        let mut names: BTreeSet<&str> = loose.filter(|name| self.loose(name) != now.loose(name)).collect();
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

fn list(directory: &Path, prefix: &str, files: &mut Vec<(String, DirEntry)>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = format!("{prefix}/{}", entry.file_name().to_string_lossy());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            list(&entry.path(), &name, files);
        } else if !name.ends_with(".lock") {
            files.push((name, entry));
        }
    }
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
