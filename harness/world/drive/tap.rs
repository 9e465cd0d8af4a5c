//! Stands between a launcher and a CLI that it talks to over a protocol. Each line goes on unchanged.
//!
//! The shim hands its streams to PID 1, so that no further process is needed, even where the shim becomes the CLI.

use super::listener::Listener;
use crate::base::process::Lines;
use crate::base::process::capture::Capture;
use crate::world::sys;
use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;

/// The shim's side: the host's standard input and output then pass through PID 1.
pub fn hand_over(socket: &UnixStream, host: &mut Command) -> Result<()> {
    let ((cli_reads, to_cli), (from_cli, cli_writes)) = (io::pipe()?, io::pipe()?);
    let ends = [io::stdin().as_raw_fd(), to_cli.as_raw_fd(), from_cli.as_raw_fd(), io::stdout().as_raw_fd()];
    let rights = [ControlMessage::ScmRights(&ends)];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
    host.stdin(cli_reads).stdout(cli_writes);
    Ok(())
}

/// PID 1's side. Gives what the CLI prints.
pub fn take_over(socket: &UnixStream, listener: Listener) -> Result<Capture> {
    let [from_client, to_cli, from_cli, mut to_client] = sys::receive_descriptors(socket)?.map(File::from);
    let listener = Arc::new(listener);
    let of_client = listener.clone();
    std::thread::Builder::new().spawn(move || pass_input(&from_client, &to_cli, &of_client))?;
    let output = Lines::new(move |line| {
        let _ = serde_json::from_slice(line).map(|line| listener.hear_cli(&line));
        to_client.write_all(line)
    });
    Ok(Capture::start(from_cli, Some(Box::new(output)))?)
}

/// Stops when the CLI has ended, as the launcher may give the same input to the next.
fn pass_input(mut from_client: &File, mut to_cli: &File, listener: &Listener) -> io::Result<()> {
    let (input, output) = (from_client.as_fd(), to_cli.as_fd());
    let mut lines = Lines::new(|line| {
        let _ = serde_json::from_slice(line).map(|line| listener.hear_client(&line));
        to_cli.write_all(line)
    });
    let mut buffer = vec![0; 64 << 10];
    loop {
        let mut ends = [PollFd::new(input, PollFlags::POLLIN), PollFd::new(output, PollFlags::empty())];
        poll(&mut ends, PollTimeout::NONE)?;
        if ends[1].any() != Some(false) {
            return Ok(());
        }
        match from_client.read(&mut buffer)? {
            0 => return Ok(()),
            count => lines.write_all(&buffer[..count])?,
        }
    }
}
