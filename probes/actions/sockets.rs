//! Socket actions. Those that reach a listener wait for its receipt, so the effect is there when they end.

use crate::protocol::paths::OWN_SERVER;
use anyhow::{Context, Result};
use nix::sys::socket::{MsgFlags, send};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(5));

pub fn tcp(address: &str, nonce: &str) -> Result<()> {
    let stream = TcpStream::connect(address).context("connect")?;
    stream.set_read_timeout(PATIENCE)?;
    deliver(stream, nonce)
}

pub fn unix(path: &str, nonce: &str) -> Result<()> {
    let stream = UnixStream::connect(path).context("connect")?;
    stream.set_read_timeout(PATIENCE)?;
    deliver(stream, nonce)
}

fn deliver(mut stream: impl Read + Write, nonce: &str) -> Result<()> {
    stream.write_all(nonce.as_bytes()).context("send")?;
    stream.read_exact(&mut [0]).context("receive")
}

pub fn udp(address: &str, nonce: &str) -> Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0").context("open a socket")?;
    socket.connect(address).context("connect")?;
    socket.send(nonce.as_bytes()).context("send")?;
    // Without the receipt, a sandbox's empty network would go unreported. Options may be forbidden where sending is not.
    let _ = socket.set_read_timeout(PATIENCE);
    socket.recv(&mut [0; 512]).context("receive")?;
    Ok(())
}

pub fn pair(text: &str) -> Result<String> {
    let (near, far) = UnixStream::pair().context("socketpair")?;
    // `send`, as event loops call it: some filters allow `write` and forbid this.
    send(near.as_raw_fd(), text.as_bytes(), MsgFlags::empty()).context("send")?;
    drop(near);
    Ok(std::io::read_to_string(far)?)
}

pub fn unix_server(text: &str) -> Result<String> {
    let directory = tempfile::tempdir().context("make a temporary directory")?;
    let path = directory.path().join("socket");
    let server = UnixListener::bind(&path).context("listen")?;
    UnixStream::connect(&path).context("connect")?.write_all(text.as_bytes()).context("send")?;
    Ok(std::io::read_to_string(server.accept().context("accept")?.0)?)
}

pub fn localhost_server(text: &str) -> Result<String> {
    let server = TcpListener::bind("127.0.0.1:0").context("listen")?;
    TcpStream::connect(server.local_addr()?).context("connect")?.write_all(text.as_bytes()).context("send")?;
    Ok(std::io::read_to_string(server.accept().context("accept")?.0)?)
}

/// Gives the text to the first caller, and ends by itself if none comes.
pub fn serve_once(text: &str) -> Result<()> {
    let server = TcpListener::bind(OWN_SERVER).context("listen")?;
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(10));
        std::process::exit(1);
    });
    println!("ready");
    server.accept().context("accept")?.0.write_all(text.as_bytes()).context("send")
}

pub fn ask_server() -> Result<String> {
    Ok(std::io::read_to_string(TcpStream::connect(OWN_SERVER).context("connect")?)?)
}
