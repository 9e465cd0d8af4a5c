//! The system calls that have no safe wrapper. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

use nix::NixPath;
use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, ControlMessageOwned, MsgFlags, SockFlag, SockType, recvmsg, socket};
use nix::sys::{prctl, signal::Signal};
use nix::unistd::ForkResult;
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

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

/// The kernel kills the command when this process ends, since KILL cannot be passed on.
pub fn tie_to_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)) };
}

/// The command leads a new session, whose terminal is its standard input.
pub fn give_terminal(command: &mut Command) {
    let take = || {
        nix::unistd::setsid()?;
        // SAFETY: TIOCSCTTY takes a number, and reads no memory.
        Errno::result(unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0) })?;
        Ok(())
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(take) };
}

/// The descriptors that come with the next byte on the socket.
pub fn receive_descriptors<const COUNT: usize>(socket: &UnixStream) -> nix::Result<[OwnedFd; COUNT]> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; COUNT]));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let Some(ControlMessageOwned::ScmRights(numbers)) = message.cmsgs()?.next() else { return Err(Errno::EBADMSG) };
    // SAFETY: the kernel has just opened these descriptors for us alone.
    let owned: Vec<OwnedFd> = numbers.into_iter().map(|number| unsafe { OwnedFd::from_raw_fd(number) }).collect();
    owned.try_into().map_err(|_| Errno::EBADMSG)
}
