//! The wall: a view of the machine, made by bubblewrap, in which only the listed places can be written.

mod host_state;
pub mod keeper;
mod login;
mod sifted;
mod surroundings;

pub use host_state::HostState;
pub use login::Login;
pub use surroundings::surround;

use super::OnFile;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each launch has its own, so the machine's are out of sight.
pub const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

#[derive(Clone)]
pub struct Wall {
    bwrap: PathBuf,
    mounts: BTreeSet<Mount>,
}

/// In the order of mounting: a place comes after those above it, and of two at one place the later kind wins.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Mount {
    place: PathBuf,
    kind: Kind,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// An empty directory that takes writes and forgets them.
    Empty,
    /// What a temporary directory would otherwise hide.
    Shown,
    Writable(PathBuf),
    ReadOnly(PathBuf),
}

impl Wall {
    /// With nothing writable but empty temporary directories.
    pub fn new(bwrap: &Path) -> Self {
        let mut wall = Self { bwrap: bwrap.to_owned(), mounts: BTreeSet::new() };
        for directory in TEMPORARY {
            wall.empty(Path::new(directory));
        }
        wall
    }

    fn add(&mut self, place: &Path, kind: Kind) {
        self.mounts.insert(Mount { place: place.to_owned(), kind });
    }

    pub fn empty(&mut self, directory: &Path) {
        if let Ok(real) = directory.canonicalize() {
            self.add(&real, Kind::Empty);
        }
    }

    /// Keeps a path in sight, read-only, although it lies in a temporary directory.
    pub fn show(&mut self, path: &Path) {
        for spelling in spellings(path) {
            if let Some(top) = top_in_temporary(&spelling) {
                let shown = if top.is_symlink() { top } else { spelling };
                self.add(&shown, Kind::Shown);
            }
        }
    }

    /// The same, with all that it may need beside it.
    pub fn show_around(&mut self, path: &Path) {
        for top in spellings(path).iter().filter_map(|spelling| top_in_temporary(spelling)) {
            self.add(&top, Kind::Shown);
        }
    }

    /// Lets a place be written. It must exist.
    pub fn open(&mut self, path: &Path) -> Result<(), String> {
        let real = path.canonicalize().on("find", path)?;
        self.replace(&real, &real);
        Ok(())
    }

    /// Puts `source` in the place's stead, writable.
    pub fn replace(&mut self, place: &Path, source: &Path) {
        self.add(place, Kind::Writable(source.to_owned()));
    }

    /// Puts `source` in the place's stead, read-only.
    pub fn lend(&mut self, place: &Path, source: &Path) {
        self.add(place, Kind::ReadOnly(source.to_owned()));
    }

    pub fn protect(&mut self, path: &Path) {
        self.lend(path, path);
    }

    /// Protects a path, without links, in an open `tree`. Nor can it be swapped by renaming a directory above it.
    pub fn protect_in(&mut self, tree: &Path, path: &Path) {
        if !path.starts_with(tree) || path == tree || self.is_protected(path) {
            return;
        }
        for directory in path.ancestors().skip(1).take_while(|directory| *directory != tree) {
            self.replace(directory, directory);
        }
        self.protect(path);
    }

    fn is_protected(&self, path: &Path) -> bool {
        let nearest = self.mounts.iter().rfind(|mount| path.starts_with(&mount.place));
        nearest.is_some_and(|mount| matches!(mount.kind, Kind::ReadOnly(_)))
    }

    /// What is in sight anyway, perhaps writable or as a copy, must not be shown again.
    fn is_needed(&self, mount: &Mount) -> bool {
        let covers = |other: &Mount| mount.place.starts_with(&other.place) && top_in_temporary(&other.place).is_some();
        mount.kind != Kind::Shown || !self.mounts.iter().any(|other| other != mount && covers(other))
    }

    /// The arguments that follow run behind the wall. The first of them is process 1 there, so all others end with it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.bwrap);
        command.env_clear().current_dir("/");
        command.args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent"]);
        command.args(["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        if nix::unistd::geteuid().is_root() {
            // A host's sandbox needs this to map root, and can mount a `/proc` only while a whole one is mounted.
            command.args(["--cap-add", "CAP_SETFCAP", "--bind", "/proc", "/dev/shm/proc"]);
            command.args(["--ro-bind", "/proc/sys", "/proc/sys"]);
        }
        for Mount { place, kind } in self.mounts.iter().filter(|mount| self.is_needed(mount)) {
            let (flag, source) = match kind {
                Kind::Empty => ("--tmpfs", None),
                Kind::Shown => ("--ro-bind-try", Some(place)),
                Kind::Writable(source) => ("--bind", Some(source)),
                Kind::ReadOnly(source) => ("--ro-bind-try", Some(source)),
            };
            command.arg(flag).args(source.map(OsString::from)).arg(place);
        }
        command
    }
}

/// As it is written, and without its links.
fn spellings(path: &Path) -> Vec<PathBuf> {
    let Ok(real) = path.canonicalize() else { return Vec::new() };
    let written: PathBuf = path.components().collect();
    let is_plain = written.is_absolute() && !written.iter().any(|part| part == "..");
    if is_plain { vec![written, real] } else { vec![real] }
}

/// The entry of a temporary directory in which the path lies.
fn top_in_temporary(path: &Path) -> Option<PathBuf> {
    let is_top =
        |top: &&Path| top.parent().is_some_and(|parent| TEMPORARY.iter().any(|name| parent == Path::new(name)));
    path.ancestors().find(is_top).map(Path::to_owned)
}
