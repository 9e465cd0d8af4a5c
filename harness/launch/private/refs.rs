//! A git directory's refs, read from its files.

use crate::base::files;
use crate::launch::git::is_object_id;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::path::Path;

const MAX_REF_BYTES: usize = 4096;
const PACKED: &str = "packed-refs";

/// By full name: an object's id, or `ref: NAME`.
#[derive(Default)]
pub struct Refs(pub BTreeMap<String, String>);

impl Refs {
    /// Loose refs first: `git pack-refs` writes the pack before it removes them.
    pub fn read(common: &Path) -> Self {
        let loose = loose(common, "refs");
        let packed = fs::read(common.join(PACKED)).unwrap_or_default();
        let packed = String::from_utf8_lossy(&packed);
        let entries = packed_entries(&packed).map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self(entries.chain(loose).collect())
    }

    /// As a `packed-refs` file, which has no symbolic refs.
    pub fn packed(&self) -> String {
        let mut text = "# pack-refs with: sorted \n".to_owned();
        for (name, value) in self.0.iter().filter(|(_, value)| is_object_id(value)) {
            text.extend([value, " ", name, "\n"]);
        }
        text
    }

    pub fn symbolic(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().filter(|(_, value)| value.starts_with("ref: "))
    }
}

pub fn packed_entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.starts_with(['#', '^']));
    lines.filter_map(|line| line.split_once(' ')).map(|(value, name)| (name, value))
}

/// The names and values of the loose refs below `folder`.
pub fn loose(common: &Path, folder: &str) -> Vec<(String, String)> {
    let path = common.join(folder);
    let (Ok(directory), Ok(entries)) = (File::open(&path), fs::read_dir(&path)) else { return Vec::new() };
    let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    let (folders, leaves): (Vec<DirEntry>, Vec<DirEntry>) = entries.flatten().partition(is_folder);
    let name_of = |entry: &DirEntry| Some(format!("{folder}/{}", entry.file_name().to_str()?));
    let read = |entry: &DirEntry| {
        let name = name_of(entry).filter(|name| !name.ends_with(".lock"))?;
        let flags = OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
        let mut file = File::from(openat(&directory, entry.file_name().as_os_str(), flags, Mode::empty()).ok()?);
        let mut bytes = [0; MAX_REF_BYTES];
        let length = file.read(&mut bytes).ok()?;
        Some((name, String::from_utf8_lossy(bytes[..length].trim_ascii_end()).into_owned()))
    };
    let below = folders.par_iter().filter_map(name_of).flat_map(|folder| loose(common, &folder));
    leaves.par_iter().with_min_len(256).filter_map(read).chain(below).collect()
}

/// The commit that `HEAD` or a branch names. `admin` has the `HEAD`, and `common` the branches.
pub fn commit_of(admin: &Path, common: &Path, name: &str) -> Option<String> {
    let value = match name {
        "HEAD" => files::read(admin.join(name))?,
        _ => files::read(common.join(name)).or_else(|| {
            let packed = String::from_utf8_lossy(&fs::read(common.join(PACKED)).ok()?).into_owned();
            packed_entries(&packed).find(|(known, _)| *known == name).map(|(_, value)| value.to_owned())
        })?,
    };
    match value.trim_end().strip_prefix("ref: refs/heads/") {
        Some(branch) if name == "HEAD" && !branch.contains("..") => {
            commit_of(admin, common, &format!("refs/heads/{branch}"))
        }
        _ => Some(value.trim_end().to_owned()).filter(|value| is_object_id(value)),
    }
}
