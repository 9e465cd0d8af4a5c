//! The system calls that have no safe wrapper. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

use nix::NixPath;
use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::ForkResult;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

// From <linux/mount.h>, which not every libc binding has.
const OPEN_TREE_CLONE: libc::c_int = 1;
const MOVE_MOUNT_F_EMPTY_PATH: libc::c_uint = 4;
const RDONLY_NOSUID_NODEV: u64 = 1 | 2 | 4;

/// Closes what the harness inherited from its own caller: a write through such a descriptor lands outside the world.
/// Call it first in a process.
pub fn close_inherited() -> nix::Result<()> {
    // SAFETY: nothing in this process owns a descriptor above 2 yet.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) }).map(drop)
}

/// Call it only after `unshare(CLONE_NEWUSER)`.
pub fn fork() -> nix::Result<ForkResult> {
    // SAFETY: that `unshare` succeeds only in a process with one thread, so no lock is held in the child.
    unsafe { nix::unistd::fork() }
}

/// A detached copy of the mounts at and below `path`.
pub fn clone_tree(path: &Path) -> nix::Result<OwnedFd> {
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | libc::AT_RECURSIVE;
    // SAFETY: the path is a C string that outlives the call.
    let fd =
        path.with_nix_path(|path| unsafe { libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags) })?;
    let fd = libc::c_int::try_from(Errno::result(fd)?).map_err(|_| Errno::EBADF)?;
    // SAFETY: the kernel has just opened this descriptor for us alone.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

pub fn make_read_only(tree: &OwnedFd) -> nix::Result<()> {
    let attributes: [u64; 4] = [RDONLY_NOSUID_NODEV, 0, 0, 0];
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: `attributes` has the layout of `struct mount_attr`, and its size is passed along.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            attributes.as_ptr(),
            size_of_val(&attributes),
        )
    })
    .map(drop)
}

pub fn attach(tree: &OwnedFd, target: &Path) -> nix::Result<()> {
    // SAFETY: both paths are C strings that outlive the call.
    Errno::result(target.with_nix_path(|target| unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            tree.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_FDCWD,
            target.as_ptr(),
            MOVE_MOUNT_F_EMPTY_PATH,
        )
    })?)
    .map(drop)
}

pub fn raise_loopback() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let flags = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let request = libc::ifreq { ifr_name: name, ifr_ifru: flags };
    // SAFETY: SIOCSIFFLAGS reads an `ifreq`, of which it uses the name and the flags.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) }).map(drop)
}
