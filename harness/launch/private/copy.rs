//! One private git directory: a copy of the real one's small files, which borrows its objects.

use super::operation;
use super::refs::{self, Refs};
use crate::base::files;
use crate::launch::git::Git;
use crate::launch::repository::Repository;
use crate::launch::wall::Wall;
use crate::launch::{OnFile, Ready, Record, refuse};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Where the real objects appear in the copy. Git LFS looks for its own beside each directory of objects.
const BORROWED: &str = "borrowed";
const BORROWED_LFS: &str = "borrowed-lfs";
/// The directories that are copied whole. Others are left out, since they grow with the history.
const COPIED: [&str; 2] = ["hooks", "info"];
/// Of a linked worktree's main checkout, these files are needed too.
const SHARED: [&str; 4] = ["HEAD", "config", "config.worktree", "shallow"];

/// Changes whenever the file does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self(file.ino(), file.len(), file.ctime(), file.ctime_nsec())
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self::of(&file))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Copy {
    pub real: Repository,
    /// Stands for `real.common`.
    pub root: PathBuf,
    /// The writer's branch by its full name. Without one, it works on a detached `HEAD`.
    pub branch: Option<String>,
    /// Where that stood at the start, unless it had no commit yet.
    pub base: Option<String>,
    /// The text of the real `HEAD`, and the real index, at the start.
    pub head: String,
    pub real_index: Option<Stamp>,
    /// Whether the user had a rebase or a merge under way.
    pub users_operation: bool,
    /// Whether it goes on with a rebase or a merge that an earlier turn has left.
    pub continues: bool,
    /// Every file of the copy as it was made, by its path inside.
    pub files: BTreeMap<PathBuf, Stamp>,
}

/// Keeps links as they are, and times too: by an index's own time, git tells which entries it may trust.
pub fn copy_tree(from: &Path, to: &Path) -> Result<(), String> {
    let copy_one = |source: &Path, copy: &Path| -> io::Result<()> {
        let found = source.symlink_metadata()?;
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        if found.is_symlink() {
            symlink(fs::read_link(source)?, copy)
        } else if found.is_dir() {
            fs::create_dir_all(copy)
        } else if found.is_file() {
            fs::copy(source, copy)?;
            File::open(copy)?.set_modified(found.modified()?)
        } else {
            Ok(())
        }
    };
    for entry in WalkDir::new(from).follow_root_links(false).into_iter().flatten() {
        let copy: PathBuf = to.join(entry.path().strip_prefix(from).expect("below")).components().collect();
        match copy_one(entry.path(), &copy) {
            // The user's own git may have removed it just now.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome.on("copy", entry.path())?,
        }
    }
    Ok(())
}

/// Only if it differs, since the disk may be full by now.
fn plant(path: &Path, content: impl AsRef<str>) -> Result<(), String> {
    match files::read(path) {
        Some(text) if text == content.as_ref() => Ok(()),
        _ => files::plant(path, content.as_ref()).on("write", path),
    }
}

impl Copy {
    /// `shelf` may hold a rebase or a merge from an earlier turn.
    pub fn make(real: &Repository, git: &Git, directory: &Path, shelf: &Path) -> Ready<Self> {
        let mut copy = Self {
            real: real.clone(),
            root: directory.join("copy"),
            branch: real.branch.as_ref().map(|branch| format!("refs/heads/{branch}")),
            base: None,
            head: files::read(real.admin.join("HEAD")).unwrap_or_default(),
            real_index: Stamp::at(&real.admin.join("index")),
            users_operation: operation::is_under_way(&real.admin),
            continues: false,
            files: BTreeMap::new(),
        };
        if copy.head.contains(char::REPLACEMENT_CHARACTER) {
            return refuse(format!("the name of the branch in {} is not UTF-8; rename it", real.target.display()));
        }
        let (refs, files) = rayon::join(|| copy.copy_refs(), || copy.copy_files());
        refs.and(files)?;
        copy.point_at_objects(&copy.large_files()?)?;
        copy.base = refs::commit_of(&copy.admin(), &copy.root, copy.line());
        copy.continues = operation::take_up(&copy, &git.within(real), shelf)?;
        copy.files = copy.stamps();
        Ok(copy)
    }

    /// What the writer's commits move.
    pub fn line(&self) -> &str {
        self.branch.as_deref().unwrap_or("HEAD")
    }

    /// Stands for `real.admin`.
    pub fn admin(&self) -> PathBuf {
        self.root.join(self.admin_inside()).components().collect()
    }

    pub fn admin_inside(&self) -> &Path {
        self.real.admin.strip_prefix(&self.real.common).expect("the repository was checked")
    }

    /// As after `rm -rf .git`, with or without a `git init`. Git itself never removes this file.
    pub fn is_wrecked(&self) -> bool {
        !self.root.join("packed-refs").is_file()
    }

    /// A file as it was at the start, out of the writer's reach.
    pub fn original(&self, name: &str) -> PathBuf {
        self.root.with_file_name(name)
    }

    /// Thousands of refs take one file, where they are packed.
    fn copy_refs(&self) -> Result<(), String> {
        let refs = Refs::read(&self.real.common);
        let packed = refs.packed();
        plant(&self.root.join("packed-refs"), &packed)?;
        plant(&self.original("packed-refs"), &packed)?;
        let own = self.branch.iter().filter_map(|branch| refs.0.get_key_value(branch));
        own.chain(refs.symbolic()).try_for_each(|(name, value)| plant(&self.root.join(name), format!("{value}\n")))
    }

    fn copy_files(&self) -> Result<(), String> {
        let Repository { admin, common, .. } = &self.real;
        for name in ["refs/heads", "refs/tags", "logs", "objects/pack", "objects/info"] {
            fs::create_dir_all(self.root.join(name)).on("create", &self.root)?;
        }
        let mut paths: Vec<PathBuf> =
            fs::read_dir(admin).on("read", admin)?.flatten().map(|entry| entry.path()).collect();
        let is_passing = |path: &Path| path.extension().is_some_and(|ending| ending == "lock" || ending == "pid");
        let is_left_out = |path: &Path| ["packed-refs", operation::RERERE_NOTE].iter().any(|name| path.ends_with(name));
        paths.retain(|path| !path.is_dir() && !is_passing(path) && !is_left_out(path));
        paths.extend(COPIED.iter().chain(&operation::DIRECTORIES).map(|name| admin.join(name)));
        paths.push(common.join("logs/refs/stash"));
        if admin != common {
            paths.extend(COPIED.iter().chain(&SHARED).map(|name| common.join(name)));
        }
        for path in paths {
            copy_tree(&path, &self.root.join(path.strip_prefix(common).expect("below")))?;
        }
        copy_tree(&self.admin().join("index"), &self.original("index"))
    }

    /// Behind the wall, the real objects are mounted at `borrowed`. Outside it, that directory leads to them.
    fn point_at_objects(&self, further: &str) -> Result<(), String> {
        plant(&self.root.join("objects/info/alternates"), format!("../{BORROWED}\n{further}"))?;
        let real_objects = format!("{}\n", self.real.common.join("objects").display());
        plant(&self.root.join(BORROWED).join("info/alternates"), real_objects)
    }

    /// The line of the alternates by which Git LFS finds the real large files. It takes no relative path.
    fn large_files(&self) -> Result<String, String> {
        if !self.real.common.join("lfs/objects").is_dir() {
            return Ok(String::new());
        }
        let beside = Path::new(BORROWED_LFS).join("objects");
        fs::create_dir_all(self.root.join(&beside)).on("create", &self.root)?;
        Ok(format!("{}\n", self.real.common.join(beside).display()))
    }

    pub fn mount(&self, wall: &mut Wall) {
        let Repository { common, admin, .. } = &self.real;
        wall.replace(common, &self.root);
        wall.lend(&common.join(BORROWED), &common.join("objects"));
        wall.lend(&common.join(BORROWED_LFS).join("lfs"), &common.join("lfs"));
        self.real.lenders().iter().for_each(|lender| wall.show_around(lender));
        // Without these git finds nothing, and no work needs to change them.
        let pointers = [common.join("objects/info/alternates"), admin.join("commondir"), admin.join("gitdir")];
        for path in pointers {
            wall.lend(&path, &self.root.join(path.strip_prefix(common).expect("below")));
        }
    }

    /// Without the objects.
    pub fn stamps(&self) -> BTreeMap<PathBuf, Stamp> {
        let is_store =
            |name: &Path| ["objects", "lfs", BORROWED, BORROWED_LFS].iter().any(|store| name == Path::new(store));
        let inside = |path: &Path| path.strip_prefix(&self.root).expect("below").to_owned();
        let entries = WalkDir::new(&self.root).into_iter().filter_entry(|entry| !is_store(&inside(entry.path())));
        let files = entries.flatten().filter(|entry| !entry.file_type().is_dir());
        files.filter_map(|entry| Some((inside(entry.path()), Stamp::at(entry.path())?))).collect()
    }

    /// Leaves only directories and plain files that can be read, so that no link leads out and no FIFO blocks.
    pub fn make_safe(&self, record: &mut Record) -> Result<(), String> {
        self.make_safe_below(&self.root, record)?;
        self.point_at_objects("")
    }

    fn make_safe_below(&self, path: &Path, record: &mut Record) -> Result<(), String> {
        let found = path.symlink_metadata().on("read", path)?;
        let inside = path.strip_prefix(&self.root).expect("below");
        if !found.is_dir() && !found.is_file() {
            let is_read = inside.starts_with("refs") || ["HEAD", "index"].iter().any(|name| inside.ends_with(name));
            if self.files.get(inside) == Some(&Stamp::of(&found)) && !is_read {
                return Ok(());
            }
            record.discard(self.real.common.join(inside).display());
            return fs::remove_file(path).on("remove", path);
        }
        let needed = if found.is_dir() { 0o700 } else { 0o400 };
        if found.mode() & needed != needed {
            fs::set_permissions(path, Permissions::from_mode(found.mode() | needed)).on("open", path)?;
        }
        if found.is_dir() {
            for entry in fs::read_dir(path).on("read", path)?.flatten() {
                self.make_safe_below(&entry.path(), record)?;
            }
        }
        Ok(())
    }
}
