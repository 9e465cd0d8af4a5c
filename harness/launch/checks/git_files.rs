//! The files that steer git: its settings and hooks, where its objects lie, and the worktrees' pointers.

use super::changed_mode;
use crate::base::text::{one_line, shell_words};
use crate::launch::record::Damage;
use crate::launch::repository::Repository;
use crate::launch::{Ready, refuse, replace_file};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const SHARED: [&str; 9] = [
    "HEAD",
    "config",
    WORKTREE_CONFIG,
    "commondir",
    "hooks",
    "info",
    "shallow",
    "objects/info/alternates",
    "objects/info/http-alternates",
];
const OWN: [&str; 5] = ["HEAD", "commondir", "gitdir", "info", WORKTREE_CONFIG];
const WORKTREE_CONFIG: &str = "config.worktree";
/// Sandboxes create these in order to protect them. While they are empty, git acts as if they were absent.
const PLACEHOLDERS: [&str; 3] = [WORKTREE_CONFIG, "info/alternates", "info/http-alternates"];
/// `git gc` rewrites this list.
const DERIVED: &str = "info/refs";
const MAX_BYTES: u64 = 64 << 20;

#[derive(PartialEq)]
enum Content {
    Bytes(Vec<u8>),
    Link(PathBuf),
    /// Too large, unreadable, or no regular file.
    Other,
}

#[derive(PartialEq)]
struct Entry {
    mode: u32,
    content: Content,
}

pub struct GitFiles {
    roots: Vec<PathBuf>,
    /// Other worktrees come and go, so their files count only while they last.
    neighbours: Vec<PathBuf>,
    entries: BTreeMap<PathBuf, Entry>,
}

fn subdirectories(parent: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn entries(roots: &[PathBuf]) -> BTreeMap<PathBuf, Entry> {
    let mut paths = BTreeSet::from_iter(roots.iter().cloned());
    // With a final slash, a link to a directory is followed too: `hooks` often is one.
    let walks = roots.iter().filter(|root| root.is_dir()).flat_map(|root| WalkDir::new(root.join("")).min_depth(1));
    paths.extend(walks.flatten().map(walkdir::DirEntry::into_path));
    let read = |path: PathBuf| {
        let file = path.symlink_metadata().ok().filter(|file| !file.is_dir() && !path.ends_with(DERIVED))?;
        let content = match file.file_type() {
            kind if kind.is_symlink() => fs::read_link(&path).map_or(Content::Other, Content::Link),
            kind if kind.is_file() && file.len() <= MAX_BYTES => fs::read(&path).map_or(Content::Other, Content::Bytes),
            _ => Content::Other,
        };
        let is_placeholder =
            PLACEHOLDERS.iter().any(|name| path.ends_with(name)) && content == Content::Bytes(Vec::new());
        (!is_placeholder).then_some((path, Entry { mode: file.mode(), content }))
    };
    paths.into_iter().filter_map(read).collect()
}

impl GitFiles {
    pub fn read(repository: &Repository) -> Ready<Self> {
        let Repository { common, admin, target, .. } = repository;
        let neighbours: Vec<PathBuf> =
            subdirectories(common.join("worktrees")).filter(|other| other != admin).collect();
        let mut roots = Vec::from(SHARED.map(|name| common.join(name)));
        roots.extend(OWN.map(|name| admin.join(name)));
        roots.extend(Some(target.join(".git")).filter(|pointer| pointer.is_file()));
        roots.extend(neighbours.iter().flat_map(|other| ["commondir", WORKTREE_CONFIG].map(|name| other.join(name))));
        let modules = subdirectories(common.join("modules"));
        roots.extend(modules.flat_map(|module| ["config", "hooks"].map(|name| module.join(name))));
        let entries = entries(&roots);
        if let Some((path, _)) = entries.iter().find(|(_, entry)| entry.content == Content::Other) {
            return refuse(format!("{} cannot be watched: it is no readable file of at most 64 MiB", path.display()));
        }
        Ok(Self { roots, neighbours, entries })
    }

    fn changes<'a>(
        &'a self,
        now: &'a BTreeMap<PathBuf, Entry>,
    ) -> Vec<(&'a Path, Option<&'a Entry>, Option<&'a Entry>)> {
        let gone: Vec<&PathBuf> = self.neighbours.iter().filter(|other| !other.exists()).collect();
        let paths: BTreeSet<&PathBuf> = self.entries.keys().chain(now.keys()).collect();
        let lasting = paths.into_iter().filter(|path| !gone.iter().any(|other| path.starts_with(other)));
        lasting
            .map(|path| (path.as_path(), self.entries.get(path), now.get(path)))
            .filter(|(_, old, new)| old != new)
            .collect()
    }

    /// The old contents go into `keep`, from where the undo commands take them.
    pub fn damage(&self, keep: &Path) -> Vec<Damage> {
        let now = entries(&self.roots);
        let describe = |(index, (path, old, new)): (usize, (&Path, Option<&Entry>, Option<&Entry>))| match (old, new) {
            (Some(old), Some(new)) if old.content == new.content => changed_mode(path, old.mode, new.mode),
            _ => Damage {
                what: path.display().to_string(),
                old: difference(old, new),
                new: difference(new, old),
                undo: undo(path, old, &keep.join(index.to_string())),
            },
        };
        self.changes(&now).into_iter().enumerate().map(describe).collect()
    }

    /// The files whose mode alone has changed, and the first that has changed in any way.
    pub fn changed_modes(&self) -> (Vec<Damage>, Option<PathBuf>) {
        let now = entries(&self.roots);
        let changes = self.changes(&now);
        let modes = changes.iter().filter_map(|(path, old, new)| {
            let (old, new) = old.zip(*new).filter(|(old, new)| old.content == new.content)?;
            Some(changed_mode(path, old.mode, new.mode))
        });
        // The user's own `git switch` moves a HEAD, which names no program.
        let steering = changes.iter().map(|(path, ..)| *path).find(|path| !path.ends_with("HEAD"));
        (modes.collect(), steering.map(Path::to_owned))
    }
}

/// One side of a change: the lines that the other side lacks.
fn difference(side: Option<&Entry>, other: Option<&Entry>) -> String {
    let (text, others) = match [side, other].map(|entry| entry.map(|entry| &entry.content)) {
        [None, _] => return "absent".to_owned(),
        [Some(Content::Link(to)), _] => return format!("a link to {}", to.display()),
        [Some(Content::Other), _] => return "no readable file".to_owned(),
        [Some(Content::Bytes(bytes)), Some(Content::Bytes(others))] => (bytes, &others[..]),
        [Some(Content::Bytes(bytes)), _] => (bytes, &[][..]),
    };
    let (text, others) = (String::from_utf8_lossy(text), String::from_utf8_lossy(others));
    let others: BTreeSet<&str> = others.lines().collect();
    match one_line(&text.lines().filter(|line| !others.contains(line)).collect::<Vec<_>>().join(" "), 200) {
        own if own.is_empty() => format!("{} lines", text.lines().count()),
        own => format!("{} lines with `{own}`", text.lines().count()),
    }
}

fn undo(path: &Path, old: Option<&Entry>, copy: &Path) -> String {
    let (path, from) = (path.display().to_string(), copy.display().to_string());
    match old.map(|old| (&old.content, format!("{:o}", old.mode & 0o7777))) {
        Some((Content::Link(to), _)) => shell_words(["ln", "-sfnT", "--", &to.display().to_string(), &path]),
        Some((Content::Bytes(bytes), mode)) => match replace_file(copy, bytes) {
            Ok(()) => shell_words(["install", "-DT", "-m", &mode, &from, &path]),
            Err(cause) => format!("# the old content is lost: {cause}"),
        },
        _ => shell_words(["rm", &path]),
    }
}
