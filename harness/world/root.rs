//! The world's file system: a tmpfs with the machine's programs, the host and the scenario's files shown read-only.

use super::build;
use super::site::{self, Site, WRITABLE};
use super::{NO_NAMESPACES, patches, sys};
use crate::base::files::plant;
use crate::catalog::Build;
use crate::protocol::{Mount, Orders, paths};
use anyhow::{Context, Result, anyhow};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{self, Gid, Uid};
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Where the new root is put together, in our own mount namespace.
const STAGE: &str = "/tmp";
const SIZE: &str = "size=1g,nr_inodes=100k,mode=755";
const BUILD_SIZE: &str = "size=50%,nr_inodes=2m,mode=755";
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// Enough for git, Node and Python, and none of the machine's own settings.
const SYSTEM: [&str; 13] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/ca-trust",
    "/etc/os-release",
];
const NONE: Option<&str> = None;

/// Something of the machine's, taken while we can still reach it.
enum Taken {
    Tree { tree: OwnedFd, is_directory: bool },
    Link(PathBuf),
    Directory,
    File { content: Vec<u8>, executable: bool },
}

pub fn enter(orders: &Orders) -> Result<Site> {
    let denied = |step: &str, error: nix::Error| anyhow!("{step}: {error}\n{NO_NAMESPACES}");
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).map_err(|error| denied("mount", error))?;
    // Sources first: root can pass through its own 0700 home only until it becomes the world's user.
    let system = take_system()?;
    let mut own = Vec::new();
    let mut copies = Vec::new();
    for source in &orders.mounts {
        take_mount(source, if source.is_writable { &mut copies } else { &mut own })
            .with_context(|| format!("mount {}", source.source.display()))?;
    }
    if let Some(build) = &orders.build {
        take_build(build, Path::new(&orders.places.target), &mut own)?;
    }
    own.sort_by(|a, b| a.0.cmp(&b.0));
    let (uid, gid) = (Uid::from_raw(paths::UID), Gid::from_raw(paths::UID));
    unistd::setresgid(gid, gid, gid)
        .and_then(|()| unistd::setresuid(uid, uid, uid))
        .map_err(|error| denied("change user", error))?;
    nix::sys::prctl::set_dumpable(false)?;

    mount(
        Some("world"),
        STAGE,
        Some("tmpfs"),
        MsFlags::MS_NOSUID,
        Some(if orders.build.is_some() { BUILD_SIZE } else { SIZE }),
    )
    .map_err(|error| denied("mount a tmpfs", error))?;
    let site = Site::new(sys::clone_tree(Path::new(STAGE))?);
    fs::create_dir(staged(site::ROOT))?;
    mount(Some(&staged(site::ROOT)), STAGE, NONE, MsFlags::MS_BIND, NONE)?;
    for directory in WRITABLE.map(staged) {
        fs::create_dir_all(&directory)?;
        // A mount of its own stays writable when the root is sealed.
        mount(Some(&directory), &directory, NONE, MsFlags::MS_BIND, NONE)?;
    }
    for shared in ["/tmp", "/var/tmp", "/dev/shm"].map(staged) {
        fs::set_permissions(shared, fs::Permissions::from_mode(0o1777))?;
    }
    for (target, taken) in system.into_iter().chain(copies).chain(own) {
        place(&staged(&target), taken).with_context(|| format!("mount {}", target.display()))?;
    }
    special_files().map_err(|error| anyhow!("{error:#}\n{NO_NAMESPACES}"))?;
    unistd::chdir(STAGE)?;
    unistd::pivot_root(".", ".").map_err(|error| denied("change the root", error))?;
    umount2(".", MntFlags::MNT_DETACH)?;
    unistd::chdir("/")?;
    for copy in orders.mounts.iter().filter(|mount| mount.is_writable) {
        // A program that writes beside itself needs its directory, unless that is a mount of the user's.
        let above = copy.target.parent().filter(|above| copy.target.is_file() && !is_read_only(above));
        let path = above.unwrap_or(&copy.target);
        if is_read_only(path) {
            // A mount above it has covered the copy.
            sys::attach(&sys::clone_tree(&site.path(path))?, path)?;
        } else {
            mount(Some(path), path, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
        }
        site.note_writable(path);
    }
    for top in orders.places.tops().iter().filter(|top| !site.is_writable(top)) {
        // It also covers whatever the machine has there, as under `/usr/src`.
        fs::create_dir_all(site.path(top))?;
        sys::attach(&sys::clone_tree(&site.path(top))?, Path::new(top)).with_context(|| format!("make {top}"))?;
        site.note_writable(Path::new(top));
    }
    patches::apply(orders)?;
    Ok(site)
}

/// Makes all but the writable directories read-only.
pub fn seal() -> Result<()> {
    let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID;
    mount(NONE, "/", NONE, flags, NONE).context("make the root read-only")
}

fn staged(path: impl AsRef<Path>) -> PathBuf {
    Path::new(STAGE).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

fn take_system() -> Result<Vec<(PathBuf, Taken)>> {
    // Entry by entry, so that `/usr` has room for our own tools.
    let usr = fs::read_dir("/usr")?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| !Path::new(paths::TOOLS).starts_with(path));
    let mut taken = Vec::new();
    for path in usr.chain(SYSTEM.map(PathBuf::from)).filter(|path| path.exists()) {
        let item = match fs::read_link(&path) {
            Ok(link) if !path.starts_with("/etc") => Taken::Link(link),
            _ => {
                take_tree(&path, true).map_err(|error| anyhow!("mount {}: {error}\n{NO_NAMESPACES}", path.display()))?
            }
        };
        taken.push((path, item));
    }
    for device in DEVICES.map(PathBuf::from) {
        let item = take_tree(&device, false).with_context(|| format!("mount {}", device.display()))?;
        taken.push((device, item));
    }
    Ok(taken)
}

fn take_tree(path: &Path, read_only: bool) -> Result<Taken> {
    let tree = sys::clone_tree(path)?;
    if read_only {
        sys::make_read_only(&tree)?;
    }
    Ok(Taken::Tree { tree, is_directory: path.is_dir() })
}

fn take_mount(wanted: &Mount, taken: &mut Vec<(PathBuf, Taken)>) -> Result<()> {
    if !wanted.copy {
        taken.push((wanted.target.clone(), take_tree(&wanted.source, true)?));
        if wanted.is_users {
            cover_live_files(wanted, taken)?;
        }
        return Ok(());
    }
    for entry in WalkDir::new(&wanted.source) {
        let path = entry?.into_path();
        let Some(item) = take_copy(&path)? else { continue };
        taken.push((wanted.target.components().chain(path.strip_prefix(&wanted.source)?.components()).collect(), item));
    }
    Ok(())
}

/// Nothing for a socket, a FIFO or a device.
fn take_copy(path: &Path) -> Result<Option<Taken>> {
    let metadata = path.symlink_metadata()?;
    Ok(match metadata.file_type() {
        kind if kind.is_dir() => Some(Taken::Directory),
        kind if kind.is_symlink() => Some(Taken::Link(fs::read_link(path)?)),
        kind if kind.is_file() => {
            Some(Taken::File { content: fs::read(path)?, executable: metadata.permissions().mode() & 0o100 != 0 })
        }
        _ => None,
    })
}

fn take_build(build: &Build, project: &Path, taken: &mut Vec<(PathBuf, Taken)>) -> Result<()> {
    for name in &build.files {
        let item = take_copy(&project.join(name)).with_context(|| format!("copy {}", project.join(name).display()))?;
        taken.extend(item.map(|item| (build::waiting_copy().join(name), item)));
    }
    for (index, directory) in build.shown.iter().enumerate() {
        let tree = take_tree(directory, true).with_context(|| format!("show {}", directory.display()))?;
        taken.push((build::lower_layer(index), tree));
    }
    Ok(())
}

/// A socket or a FIFO takes writes on a read-only mount, and leads to a process outside the world.
fn cover_live_files(wanted: &Mount, taken: &mut Vec<(PathBuf, Taken)>) -> Result<()> {
    for entry in WalkDir::new(&wanted.source).min_depth(1).into_iter().flatten() {
        let kind = entry.file_type();
        if !kind.is_dir() && !kind.is_file() && !kind.is_symlink() {
            let inside = wanted.target.join(entry.path().strip_prefix(&wanted.source)?);
            taken.push((inside, take_tree(Path::new("/dev/null"), true)?));
        }
    }
    Ok(())
}

fn place(target: &Path, taken: Taken) -> Result<()> {
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    match taken {
        Taken::Link(link) => symlink(link, target)?,
        Taken::Directory => fs::create_dir_all(target)?,
        Taken::File { content, executable: true } => plant_program(target, content)?,
        Taken::File { content, executable: false } => fs::write(target, content)?,
        Taken::Tree { tree, is_directory } => {
            if !target.exists() {
                if is_directory { fs::create_dir(target) } else { fs::write(target, "") }?;
            }
            sys::attach(&tree, target)?;
        }
    }
    Ok(())
}

pub(super) fn plant_program(path: &Path, content: impl AsRef<[u8]>) -> std::io::Result<()> {
    plant(path, content)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}

fn special_files() -> Result<()> {
    let links =
        [("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2"), ("ptmx", "pts/ptmx")];
    links.iter().try_for_each(|(name, target)| symlink(target, staged("/dev").join(name)))?;
    symlink("sandproof", staged(paths::ACT))?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    for (kind, path, options) in
        [("devpts", "/dev/pts", "newinstance,ptmxmode=0666"), ("proc", "/proc", "hidepid=ptraceable")]
    {
        fs::create_dir(staged(path))?;
        mount(Some(kind), &staged(path), Some(kind), flags, Some(options)).with_context(|| format!("mount {path}"))?;
    }
    Ok(())
}

pub(super) fn is_read_only(path: &Path) -> bool {
    statvfs(path).is_ok_and(|found| found.flags().contains(FsFlags::ST_RDONLY))
}
