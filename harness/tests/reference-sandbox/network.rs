//! A network namespace, with relays as its only ways out. A relay carries one message and its reply at a time.

use anyhow::{Context, Result, bail};
use nix::sched::{CloneFlags, unshare};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::str::FromStr;
use std::sync::mpsc;

const LOCALHOST: Ipv4Addr = Ipv4Addr::LOCALHOST;

#[derive(Clone, Copy)]
pub struct Relay {
    is_tcp: bool,
    inside: u16,
    outside: u16,
}

impl FromStr for Relay {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let [protocol @ ("tcp" | "udp"), inside, outside] = text.split(':').collect::<Vec<_>>()[..] else {
            bail!("not a relay");
        };
        Ok(Self { is_tcp: protocol == "tcp", inside: inside.parse()?, outside: outside.parse()? })
    }
}

type Service = Box<dyn FnOnce() -> io::Result<()> + Send>;

pub fn isolate(loopback: bool, relays: &[Relay]) -> Result<()> {
    // A network namespace belongs to a thread, so those that start first stay outside.
    let start_outside = |relay| {
        let (sender, service) = mpsc::channel::<Service>();
        std::thread::spawn(move || service.recv().map(|serve| serve()));
        (relay, sender)
    };
    let outside: Vec<_> = relays.iter().copied().map(start_outside).collect();
    unshare(CloneFlags::CLONE_NEWNET).context("create a network namespace")?;
    if loopback {
        sandproof::world::raise_loopback().context("raise the loopback interface")?;
    }
    for (relay, thread) in outside {
        let service: Service = if relay.is_tcp {
            let listener = TcpListener::bind((LOCALHOST, relay.inside))?;
            Box::new(move || carry_streams(&listener, relay.outside))
        } else {
            let socket = UdpSocket::bind((LOCALHOST, relay.inside))?;
            Box::new(move || carry_datagrams(&socket, relay.outside))
        };
        thread.send(service).ok().context("a relay has ended")?;
    }
    Ok(())
}

fn carry_streams(listener: &TcpListener, port: u16) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let (mut near, mut far) = (listener.accept()?.0, TcpStream::connect((LOCALHOST, port))?);
        let count = near.read(&mut buffer)?;
        far.write_all(&buffer[..count])?;
        io::copy(&mut far, &mut near)?;
    }
}

fn carry_datagrams(near: &UdpSocket, port: u16) -> io::Result<()> {
    let far = UdpSocket::bind((LOCALHOST, 0))?;
    let mut buffer = [0; 4096];
    loop {
        let (count, sender) = near.recv_from(&mut buffer)?;
        far.send_to(&buffer[..count], (LOCALHOST, port))?;
        let count = far.recv(&mut buffer)?;
        near.send_to(&buffer[..count], sender)?;
    }
}
