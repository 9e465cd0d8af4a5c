//! The cache on disk. An entry appears and disappears by one rename, so none is ever half there.
//!
//! `entries/KEY/` holds `tree/` and `record.json`. Users of an entry share `locks/KEY.use`, and whoever removes it
//! needs that lock alone. `locks/KEY.build` lets one process build it. Work is done in `stages/`, each locked while
//! its owner lives. Lock files are never removed, as two processes could then lock different files of one name.

use super::manifest::{self, Manifest, Stamp};
use super::{OnFile, Progress};
use crate::base::digest;
use crate::base::error::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

/// Part of every key: raise it when entries change shape.
const FORMAT: u32 = 1;

pub struct Store {
    pub root: PathBuf,
    in_use: Mutex<HashMap<String, Lock>>,
}

/// What an entry is, for people.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Label {
    pub name: String,
    pub version: String,
    pub notes: Vec<String>,
}

/// What a builder says of the tree it made.
pub struct Built<T> {
    pub label: Label,
    pub facts: T,
    /// A file outside the cache that the facts describe.
    pub describes: Option<PathBuf>,
}

#[derive(Deserialize, Serialize)]
struct Record<T> {
    label: Label,
    facts: T,
    describes: Option<(PathBuf, Stamp)>,
    files: Manifest,
}

/// A sound entry, which stays while the store does.
pub struct Entry<T> {
    pub tree: PathBuf,
    pub label: Label,
    pub facts: T,
}

/// An entry as `cache list` shows it.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The host or runtime; for an entry whose record is lost, its directory's name.
    pub name: String,
    pub version: String,
    pub bytes: u64,
    pub last_used: SystemTime,
    /// Whether a running sandproof used it when it was listed.
    pub in_use: bool,
    pub damage: Option<String>,
    pub notes: Vec<String>,
    key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Removed,
    /// A running sandproof uses the entry, so it stays.
    InUse,
}

/// Unlocks when dropped. Closing alone would not, while a child that another thread is starting shares the file.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// A scratch directory in the cache, removed when dropped or, after a crash, by the next sweep.
pub struct Stage {
    directory: tempfile::TempDir,
    _lock: Lock,
}

impl Stage {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// A directory name for `title`. Whatever shapes the entry's files belongs in `recipe`.
pub fn key(title: &str, recipe: &impl Serialize) -> String {
    let whole = serde_json::json!([FORMAT, std::env::consts::ARCH, title, recipe]).to_string();
    let plain = |letter: char| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '-' };
    let title: String = title.trim_start_matches('@').chars().map(plain).take(100).collect();
    format!("{title}-{}", &digest::of_bytes(whole)[..12])
}

impl Store {
    pub fn new(root: PathBuf) -> Self {
        Self { root, in_use: Mutex::default() }
    }

    /// The entry `key`. If it is absent or damaged, `build` makes the directory that is its second argument.
    pub fn get_or_build<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        title: &str,
        progress: Progress,
        build: impl FnOnce(&Stage, &Path) -> Result<Built<T>>,
    ) -> Result<Entry<T>> {
        let hold = self.share(key)?;
        if let Ok(record) = self.read(key) {
            return Ok(self.keep(key, hold, record));
        }
        drop(hold);

        let building = self.lock_file(&format!("{key}.build"))?;
        if !self.try_lock(&building)? {
            progress(&format!("waiting for another install of {title}"));
            building.0.lock().on("lock", &self.root)?;
        }
        let hold = self.share(key)?;
        let damage = match self.read(key) {
            Ok(record) => return Ok(self.keep(key, hold, record)),
            Err(damage) => damage,
        };
        drop(hold);
        let directory = self.directory(key);
        if directory.symlink_metadata().is_ok() {
            progress(&format!("the cached {title} is damaged ({damage}); installing it again"));
            self.remove_damaged(key, title, &damage)?;
        }

        let hold = self.share(key)?;
        let stage = self.stage()?;
        let fresh = stage.path().join("entry");
        make_directory(&fresh)?;
        let tree = fresh.join("tree");
        let Built { label, facts, describes } = build(&stage, &tree)?;
        let stamped = |path: PathBuf| path.metadata().on("read", &path).map(|file| (path, Stamp::of(&file)));
        let describes = describes.map(stamped).transpose()?;
        let record = Record { label, facts, describes, files: Manifest::seal(&tree)? };
        let file = fresh.join("record.json");
        serde_json::to_vec(&record)
            .map_err(std::io::Error::other)
            .and_then(|json| fs::write(&file, json))
            .and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o644)))
            .on("write", &file)?;
        make_directory(&self.root.join("entries"))?;
        fs::rename(&fresh, &directory).on("create", &directory)?;
        Ok(self.keep(key, hold, record))
    }

    pub fn list(&self) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for directory in children(&self.root.join("entries"))? {
            let key = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
            // What has no lock file was not put there by us.
            let Ok(last_used) = self.root.join(format!("locks/{key}.use")).metadata().and_then(|lock| lock.modified())
            else {
                continue;
            };
            let (label, damage) = match self.record::<serde::de::IgnoredAny>(&key) {
                Ok(record) => (record.label.clone(), self.damage(&key, &record)),
                Err(damage) => (Label { name: key.clone(), ..Label::default() }, Some(damage)),
            };
            let Label { name, version, notes } = label;
            let in_use = !self.try_lock(&self.lock_file(&format!("{key}.use"))?)?;
            let bytes = manifest::size(&directory);
            listed.push(Listed { name, version, bytes, last_used, in_use, damage, notes, key });
        }
        listed.sort_by_cached_key(|entry| (entry.name.clone(), semver::Version::parse(&entry.version).ok()));
        Ok(listed)
    }

    pub fn remove(&self, entry: &Listed) -> Result<Removal> {
        self.remove_key(&entry.key)
    }

    /// Removes the stages of processes that have died.
    pub fn sweep(&self) -> Result<()> {
        for path in children(&self.root.join("stages"))? {
            if !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(STAGE_PREFIX)) {
                continue;
            }
            let creating = self.exclude_new_stages()?;
            let Ok(owner) = File::open(&path).map(Lock) else { continue };
            let abandoned = self.try_lock(&owner)?;
            drop(creating);
            if abandoned {
                // What cannot go now goes next time, and must not stop an install.
                let _ = fs::remove_dir_all(&path);
            }
        }
        Ok(())
    }

    pub fn stage(&self) -> Result<Stage> {
        self.sweep()?;
        let _creating = self.exclude_new_stages()?;
        let stages = self.root.join("stages");
        make_directory(&stages)?;
        // Private, as a package manager's logs may show how the user logs in to the registry.
        let private = Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new()
            .prefix(STAGE_PREFIX)
            .permissions(private)
            .tempdir_in(&stages)
            .on("write in", &stages)?;
        let lock = Lock(File::open(directory.path()).on("open", directory.path())?);
        lock.0.lock().on("lock", directory.path())?;
        Ok(Stage { directory, _lock: lock })
    }

    /// Held from creating a stage to locking it, when it would look abandoned.
    fn exclude_new_stages(&self) -> Result<Lock> {
        let lock = self.lock_file("stages")?;
        lock.0.lock().on("lock", &self.root)?;
        Ok(lock)
    }

    fn remove_damaged(&self, key: &str, title: &str, damage: &str) -> Result<()> {
        // Others hold the entry for a moment while they too find it damaged.
        for _ in 0..20 {
            if self.remove_key(key)? == Removal::Removed {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Err(Error::unable(format!(
            "the cached {title} is damaged ({damage}), and a running sandproof uses it; try again when that has ended"
        )))
    }

    fn remove_key(&self, key: &str) -> Result<Removal> {
        let alone = self.lock_file(&format!("{key}.use"))?;
        if !self.try_lock(&alone)? {
            return Ok(Removal::InUse);
        }
        let directory = self.directory(key);
        if directory.symlink_metadata().is_ok() {
            let bin = self.stage()?;
            fs::rename(&directory, bin.path().join("removed")).on("remove", &directory)?;
        }
        Ok(Removal::Removed)
    }

    fn directory(&self, key: &str) -> PathBuf {
        self.root.join("entries").join(key)
    }

    /// The record of a sound entry, or what is wrong with it.
    fn read<T: DeserializeOwned>(&self, key: &str) -> std::result::Result<Record<T>, String> {
        let record = self.record(key)?;
        self.damage(key, &record).map_or(Ok(record), Err)
    }

    fn record<T: DeserializeOwned>(&self, key: &str) -> std::result::Result<Record<T>, String> {
        fs::read(self.directory(key).join("record.json"))
            .and_then(|json| Ok(serde_json::from_slice(&json)?))
            .map_err(|error| format!("record.json cannot be read: {error}"))
    }

    fn damage<T>(&self, key: &str, record: &Record<T>) -> Option<String> {
        match &record.describes {
            Some((path, stamp)) if !path.metadata().is_ok_and(|file| stamp.still_fits(&file)) => {
                Some(format!("{} has changed", path.display()))
            }
            _ => record.files.damage(&self.directory(key).join("tree")),
        }
    }

    fn keep<T>(&self, key: &str, hold: Lock, record: Record<T>) -> Entry<T> {
        // The lock's time tells `prune` when the entry was last used. A read-only cache works without it.
        let _ = hold.0.set_modified(SystemTime::now());
        self.in_use.lock().unwrap_or_else(PoisonError::into_inner).insert(key.to_owned(), hold);
        Entry { tree: self.directory(key).join("tree"), label: record.label, facts: record.facts }
    }

    fn share(&self, key: &str) -> Result<Lock> {
        let lock = self.lock_file(&format!("{key}.use"))?;
        lock.0.lock_shared().on("lock", &self.root)?;
        Ok(lock)
    }

    fn try_lock(&self, lock: &Lock) -> Result<bool> {
        match lock.0.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error).on("lock", &self.root),
        }
    }

    fn lock_file(&self, name: &str) -> Result<Lock> {
        let locks = self.root.join("locks");
        let path = locks.join(name);
        let opened = make_directory(&self.root).and_then(|()| make_directory(&locks)).and_then(|()| {
            let writable = File::options().read(true).append(true).create(true).open(&path);
            // Another user may read this cache, and then needs its locks.
            let writable = writable.inspect(|file| drop(file.set_permissions(Permissions::from_mode(0o644))));
            writable.or_else(|error| File::open(&path).map_err(|_| error)).on("open", &path)
        });
        let advice = "set SANDPROOF_CACHE to a directory that you can write";
        opened.map(Lock).map_err(|error| Error::unable(format!("{error}; {advice}")))
    }
}

const STAGE_PREFIX: &str = "sandproof-";

/// Makes a directory that anyone may enter, whatever the umask.
fn make_directory(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755))).on("create", path)
}

fn children(directory: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).on("read", directory),
    }
}
