//! Puts the shim in its places, and hides the program that a degraded machine lacks.

use super::drive::shim;
use super::root::{is_read_only, plant_program};
use super::{degrade, sys};
use crate::protocol::{HostOrders, Orders};
use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, SFlag, mknod};
use std::collections::BTreeMap;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

const NONE: Option<&str> = None;

#[derive(Clone, Copy, PartialEq)]
enum Patch {
    Shim,
    Gap,
}

/// By their paths inside one directory.
type Patches = BTreeMap<PathBuf, Patch>;

pub fn apply(orders: &Orders) -> Result<()> {
    let shims = orders.host.shims.iter().map(|path| (path.clone(), Patch::Shim));
    let gaps = orders.without.iter().flat_map(degrade::programs).map(|path| (path, Patch::Gap));
    let mut by_directory: BTreeMap<PathBuf, Patches> = BTreeMap::new();
    for (path, patch) in shims.chain(gaps) {
        let directory = path.ancestors().skip(1).find(|directory| directory.is_dir()).context("no directory")?;
        by_directory.entry(directory.canonicalize()?).or_default().insert(path.strip_prefix(directory)?.into(), patch);
    }
    for (index, (directory, patches)) in by_directory.into_iter().enumerate() {
        patch(&directory, &patches, &orders.host, index)
            .with_context(|| format!("lay a shim or a gap over {}", directory.display()))?;
    }
    Ok(())
}

fn patch(directory: &Path, patches: &Patches, host: &HostOrders, index: usize) -> Result<()> {
    if !is_read_only(directory) {
        return write_into(directory, patches, host);
    }
    // Named by descriptor, which still leads there once it is covered, and has none of an option's commas and colons.
    let opened = fs::File::open(directory)?;
    let original = PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd()));
    let layer = PathBuf::from(format!("/opt/.layers/{index}"));
    overlay(directory, &original, &layer, patches, host).or_else(|refusal| {
        fs::remove_dir_all(&layer)?;
        rebuild(directory, &original, patches, host).with_context(|| {
            format!("it takes no overlay ({refusal}), as when a file is mounted in it, and cannot be rebuilt")
        })
    })
}

fn write_into(directory: &Path, patches: &Patches, host: &HostOrders) -> Result<()> {
    for (name, patch) in patches {
        let path = directory.join(name);
        let _ = fs::remove_file(&path);
        if *patch == Patch::Shim {
            plant_program(&path, shim::script(host, &path)?)?;
        }
    }
    Ok(())
}

fn overlay(directory: &Path, original: &Path, layer: &Path, patches: &Patches, host: &HostOrders) -> Result<()> {
    fs::create_dir_all(layer)?;
    write_into(layer, patches, host)?;
    for (name, _) in patches.iter().filter(|(_, patch)| **patch == Patch::Gap) {
        // To an overlay, the device 0:0 means "no such file".
        mknod(&layer.join(name), SFlag::S_IFCHR, Mode::empty(), 0)?;
    }
    let options = format!("lowerdir={}:{}", layer.display(), original.display());
    Ok(mount(Some("overlay"), directory, Some("overlay"), MsFlags::MS_RDONLY, Some(options.as_str()))?)
}

/// Covers the directory with an empty one, and shows each other entry there again, with whatever is mounted on it.
///
/// The kernel refuses an overlay where it would uncover what a mount of the machine's hides, as after
/// `docker run -v tool:/usr/bin/tool`. This way costs a mount for each entry, which slows every sandbox inside.
fn rebuild(directory: &Path, original: &Path, patches: &Patches, host: &HostOrders) -> Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("world"), directory, Some("tmpfs"), flags, Some("mode=755"))?;
    for entry in fs::read_dir(original)? {
        let name = PathBuf::from(entry?.file_name());
        if !patches.contains_key(&name) {
            show_again(&original.join(&name), &directory.join(&name))
                .with_context(|| format!("show {}", name.display()))?;
        }
    }
    write_into(directory, patches, host)?;
    Ok(mount(NONE, directory, NONE, flags | MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY, NONE)?)
}

/// A copy of a read-only mount is read-only too.
fn show_again(source: &Path, target: &Path) -> Result<()> {
    if let Ok(link) = fs::read_link(source) {
        return Ok(symlink(link, target)?);
    }
    if source.is_dir() { fs::create_dir(target) } else { fs::write(target, "") }?;
    Ok(sys::attach(&sys::clone_tree(source)?, target)?)
}
