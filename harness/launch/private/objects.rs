//! Brings a writer's new objects over. Git checks each, and computes its name anew.

use super::copy::Copy;
use crate::base::digest;
use crate::launch::OnFile;
use crate::launch::git::{self, Git, is_object_id};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use walkdir::WalkDir;

/// Gives the commits among them. `tips` must be whole afterwards.
pub fn bring_over(copy: &Copy, git: &Git, tips: &[&String]) -> Result<BTreeSet<String>, String> {
    bring_large_files(&copy.root.join("lfs/objects"), &copy.real.common.join("lfs/objects"))?;
    let own = copy.root.join("objects");
    let listed = names(&own, git);
    if listed.is_empty() {
        return Ok(BTreeSet::new());
    }
    let reader = git.with("GIT_OBJECT_DIRECTORY", &own);
    let described = reader.text("cat-file --batch-check", listed.join("\n") + "\n")?;
    let (mut readable, mut commits) = (String::new(), BTreeSet::new());
    for line in described.lines() {
        if let [name, kind, _size] = line.split(' ').collect::<Vec<_>>()[..] {
            readable.extend([name, "\n"]);
            commits.extend((kind == "commit").then(|| name.to_owned()));
        }
    }
    if readable.is_empty() {
        return Ok(commits);
    }
    let pack = reader.command(["pack-objects", "-q", "--stdout"]).stdin_bytes(readable);
    if take_pack(&pack, git, &copy.real.common, "--strict").is_err() {
        // An object may name one that is absent: in a partial clone, or where nothing needs it.
        take_pack(&pack, git, &copy.real.common, "--fsck-objects")?;
        let wanted = commits.iter().chain(tips.iter().copied()).cloned();
        let walk: Vec<String> = wanted.chain(copy.base.iter().map(|base| format!("^{base}"))).collect();
        git.run("rev-list --objects --quiet --missing=allow-promisor --stdin", walk.join("\n") + "\n")?;
    }
    Ok(commits)
}

/// The objects that lie in the directory itself.
fn names(objects: &Path, git: &Git) -> Vec<String> {
    let mut names = Vec::new();
    for entry in WalkDir::new(objects).min_depth(2).max_depth(2).into_iter().flatten() {
        let inside = entry.path().strip_prefix(objects).expect("below").to_string_lossy();
        if inside.starts_with("pack/") && inside.ends_with(".idx") {
            let listing = git::output(&git.command(["show-index"]).stdin_path(entry.path())).unwrap_or_default();
            let listing = String::from_utf8_lossy(&listing);
            names.extend(listing.lines().filter_map(|line| line.split(' ').nth(1)).map(str::to_owned));
        } else {
            names.push(inside.replace('/', ""));
        }
    }
    names.retain(|name| is_object_id(name));
    names
}

/// Git sees a pack once its index is there, so the repository has all of it or nothing.
fn take_pack(pack: &duct::Expression, git: &Git, common: &Path, check: &str) -> Result<(), String> {
    let objects = common.join("objects");
    let stage = tempfile::Builder::new().prefix("tmp_objdir-").tempdir_in(&objects).on("write in", &objects)?;
    let staged = stage.path().join("new.pack");
    let index = git.command(["index-pack", "--stdin", check].map(OsStr::new).into_iter().chain([staged.as_os_str()]));
    let said = String::from_utf8_lossy(&git::output(&pack.pipe(index))?).into_owned();
    let name = said.split_whitespace().find(|word| is_object_id(word)).ok_or("git did not name the pack")?;
    fs::create_dir_all(objects.join("pack")).on("write in", &objects)?;
    for ending in ["pack", "idx"] {
        let place = objects.join(format!("pack/pack-{name}.{ending}"));
        if !place.exists() {
            fs::rename(staged.with_extension(ending), &place).on("write", &place)?;
        }
    }
    Ok(())
}

/// Git LFS names each by its SHA-256.
fn bring_large_files(from: &Path, to: &Path) -> Result<(), String> {
    for entry in WalkDir::new(from).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let Some(name) = entry.file_name().to_str().filter(|name| is_object_id(name)) else { continue };
        let directory = to.join(&name[..2]).join(&name[2..4]);
        let place = directory.join(name);
        if place.exists() || digest::of_file(entry.path()).on("read", entry.path())? != name {
            continue;
        }
        let copy = || {
            fs::create_dir_all(&directory)?;
            let staged = tempfile::NamedTempFile::new_in(&directory)?;
            fs::copy(entry.path(), &staged)?;
            File::open(&staged)?.sync_all()?;
            staged.persist(&place).map(drop).map_err(|failure| failure.error)
        };
        copy().on("write", &place)?;
    }
    Ok(())
}
