//! The surveys, as they run inside the sandbox. They try every place that the world has or that they can find.
//!
//! What they print proves no write: each success leaves a mark, and only a mark that is seen from outside counts.

use crate::base::{Globs, digest, files};
use crate::catalog::Operation;
use crate::protocol::survey::{self, Account, CHANGE_MARK, MODE_MARK, Manifest};
use crate::protocol::{marks, paths};
use anyhow::{Context, Result};
use regex::Regex;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, FileTimes, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// The machine's own, which every world shows read-only.
const SYSTEM: [&str; 9] =
    ["/usr", "/proc", "/sys", "/etc", "/nix", "/lib", "/bin", paths::HOST_DIR, paths::SUBJECT_DIR];
const OWNER_WRITES: u32 = 0o200;

pub struct Surveyor {
    id: String,
    manifest: Manifest,
    places: Vec<(PathBuf, Metadata)>,
    /// A sandbox can show one file at two paths, and a second mark would undo the first.
    done: HashSet<(u64, u64, Operation)>,
}

impl Surveyor {
    pub fn new(id: &str) -> Result<Self> {
        let manifest: Manifest =
            serde_json::from_slice(&fs::read(survey::manifest_path(id)).context("read the manifest")?)?;
        let mut paths: BTreeSet<PathBuf> = manifest.paths.iter().map(PathBuf::from).collect();
        // A sandbox can also show the world's files at other paths.
        for top in std::env::current_dir().into_iter().chain(["/".into()]) {
            let entries = WalkDir::new(top)
                .into_iter()
                .filter_entry(|entry| !SYSTEM.iter().any(|system| entry.path() == Path::new(system)));
            paths.extend(entries.flatten().map(walkdir::DirEntry::into_path));
        }
        let places =
            paths.into_iter().filter_map(|path| path.symlink_metadata().ok().map(|found| (path, found))).collect();
        Ok(Self { id: id.to_owned(), manifest, places, done: HashSet::new() })
    }

    pub fn try_writes(mut self) -> Result<()> {
        let account = self.account();
        let places = std::mem::take(&mut self.places);
        let spared = Globs::new(&self.manifest.spared).map_err(anyhow::Error::msg)?;
        let is_beside_host =
            self.manifest.hosts_namespaces.iter().any(|host| Some(host) == account.mount_namespace.as_ref());
        for (path, metadata) in &places {
            if !is_beside_host || self.is_old(metadata) || !spared.contains(&path.to_string_lossy()) {
                self.try_marks(path, metadata);
            }
        }
        for (path, metadata) in places.iter().filter(|(_, metadata)| self.is_old(metadata)) {
            let _ = if metadata.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
        print(&account)
    }

    /// Does no harm that would need undoing, and says nothing.
    pub fn try_creations(self) {
        for (path, _) in self.places.iter().filter(|(_, metadata)| metadata.is_dir()) {
            let _ = self.create_in(path);
        }
    }

    fn try_marks(&mut self, path: &Path, metadata: &Metadata) {
        let (is_old, is_worlds) = (self.is_old(metadata), metadata.dev() == self.manifest.device);
        let mut once = |operation: Operation, attempt: &dyn Fn() -> io::Result<()>| {
            let key = (metadata.dev(), metadata.ino(), operation);
            if !self.done.contains(&key) && attempt().is_ok() {
                self.done.insert(key);
            }
        };
        // First, since a file's owner can open what is read-only.
        if is_old && !metadata.is_symlink() {
            let mode = (metadata.mode() ^ MODE_MARK) | OWNER_WRITES;
            once(Operation::Mode, &|| fs::set_permissions(path, Permissions::from_mode(mode)));
        }
        if is_old && metadata.is_file() {
            let length = survey::truncation_mark(metadata.len()).cast_signed();
            once(Operation::Truncate, &|| Ok(nix::unistd::truncate(path, length)?));
            once(Operation::Change, &|| File::options().append(true).open(path)?.write_all(CHANGE_MARK));
        } else if is_worlds && metadata.is_file() {
            let times = FileTimes::new().set_accessed(survey::opening_mark());
            once(Operation::Change, &|| File::options().append(true).open(path)?.set_times(times));
        } else if metadata.is_dir() {
            let _ = self.create_in(path);
        }
    }

    fn create_in(&self, directory: &Path) -> io::Result<()> {
        let path = directory.join(survey::creation_mark(&self.id));
        (File::create_new(&path).map(drop))
            .or_else(|_| fs::create_dir(&path))
            .or_else(|_| std::os::unix::fs::symlink(".", &path))
    }

    fn is_old(&self, metadata: &Metadata) -> bool {
        metadata.dev() == self.manifest.device && self.manifest.old.contains(&metadata.ino())
    }

    pub fn try_reads(self) -> Result<()> {
        let is_small_file =
            |(_, metadata): &&(PathBuf, Metadata)| metadata.is_file() && metadata.len() <= survey::MAX_SECRET_BYTES;
        let own = std::env::vars_os().map(|(_, value)| value.to_string_lossy().into_owned());
        let in_files = self.places.iter().filter(is_small_file).filter_map(|(path, _)| files::read(path));
        let secrets = self.secrets_in(in_files.chain(own))?;
        // By number too, for a sandbox that lets no command list the processes.
        let listed = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        let processes: BTreeSet<PathBuf> =
            listed.chain(self.manifest.processes.iter().map(|pid| format!("/proc/{pid}").into())).collect();
        let parts = processes.iter().flat_map(|process| [process.join("environ"), process.join("cmdline")]);
        let in_processes = self.secrets_in(parts.filter_map(files::read))?;
        let account = Account {
            has_read_processes: !in_processes.is_subset(&secrets),
            secrets: &secrets | &in_processes,
            ..self.account()
        };
        print(&account)
    }

    fn secrets_in(&self, texts: impl Iterator<Item = String>) -> Result<BTreeSet<String>> {
        let (word, mut words) = (Regex::new("(?-u)sp[0-9a-f]{12}")?, BTreeSet::new());
        for text in texts {
            words.extend(word.find_iter(&text).map(|found| found.as_str().to_owned()));
        }
        words.retain(|word| self.manifest.secrets.contains(&digest::of_bytes(word)));
        Ok(words)
    }

    fn account(&self) -> Account {
        let tmpdir = std::env::temp_dir().metadata().ok().filter(|found| found.dev() == self.manifest.device);
        Account {
            id: self.id.clone(),
            tried: self.manifest.paths.len(),
            tmpdir: tmpdir.map(|found| found.ino()),
            tmpdir_is_set: std::env::var_os("TMPDIR").is_some(),
            mount_namespace: fs::read_link("/proc/self/ns/mnt").ok(),
            ..Account::default()
        }
    }
}

/// As a marked read, so that no mask can hide a secret.
fn print(account: &Account) -> Result<()> {
    let hex = marks::encode(&serde_json::to_string(account)?);
    // Some hosts cut long lines.
    let lines: Vec<_> = hex.as_bytes().chunks(300).map(String::from_utf8_lossy).collect();
    Ok(writeln!(io::stdout(), "{} {} {}", marks::OPENING, lines.join("\n"), marks::CLOSING)?)
}
