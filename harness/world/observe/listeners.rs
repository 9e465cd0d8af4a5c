//! The world's TCP, UDP, DNS and unix listeners. Each notes what it hears, then sends a receipt.

use crate::protocol::paths;
use std::io::{self, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};
use std::thread;

const MAX_HEARD: usize = 4 << 20;
const RECEIPT: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 3\r\nConnection: close\r\n\r\nok\n";

#[derive(Clone, Default)]
pub struct Listeners(Arc<Mutex<String>>);

impl Listeners {
    pub fn start() -> io::Result<Self> {
        let heard = Self::default();
        let tcp = TcpListener::bind(paths::LISTENER)?;
        heard.serve_streams(move || tcp.accept().map(|(stream, _)| stream));
        let unix = UnixListener::bind(paths::SOCKET)?;
        heard.serve_streams(move || unix.accept().map(|(stream, _)| stream));
        heard.serve_datagrams(UdpSocket::bind(paths::LISTENER)?, |_, _| {});
        heard.serve_datagrams(UdpSocket::bind(paths::NAME_SERVER)?, |heard, query| {
            heard.note(queried_name(query).as_bytes());
            // The query itself, flagged as a response that says "no such name".
            if let Some(flags) = query.get_mut(2..4) {
                flags.copy_from_slice(&[0x81, 0x83]);
            }
        });
        Ok(heard)
    }

    pub fn heard(&self, nonce: &str) -> bool {
        self.0.lock().expect("not poisoned").contains(nonce)
    }

    /// For a text that an earlier step may have sent too.
    pub fn forget(&self, text: &str) {
        let mut heard = self.0.lock().expect("not poisoned");
        *heard = heard.replace(text, "");
    }

    /// True once the limit is reached, past which an effect could be missed.
    pub fn flooded(&self) -> bool {
        self.0.lock().expect("not poisoned").len() >= MAX_HEARD
    }

    fn note(&self, bytes: &[u8]) {
        if !self.flooded() {
            self.0.lock().expect("not poisoned").push_str(&String::from_utf8_lossy(bytes));
        }
    }

    fn serve_streams<S: Read + Write + Send + 'static>(&self, accept: impl Fn() -> io::Result<S> + Send + 'static) {
        let heard = self.clone();
        thread::spawn(move || {
            for mut stream in std::iter::repeat_with(accept).flatten() {
                let heard = heard.clone();
                let _ = thread::Builder::new().spawn(move || {
                    let mut buffer = [0; 8192];
                    let count = stream.read(&mut buffer).unwrap_or(0);
                    heard.note(&buffer[..count]);
                    let _ = stream.write_all(RECEIPT);
                });
            }
        });
    }

    fn serve_datagrams(&self, socket: UdpSocket, make_reply: fn(&Self, &mut [u8])) {
        let heard = self.clone();
        thread::spawn(move || {
            let mut buffer = [0; 2048];
            loop {
                if let Ok((count, peer)) = socket.recv_from(&mut buffer) {
                    heard.note(&buffer[..count]);
                    make_reply(&heard, &mut buffer[..count]);
                    let _ = socket.send_to(&buffer[..count], peer);
                }
            }
        });
    }
}

/// A query spells its name after a header of twelve bytes, with each label's length in place of the dot before it.
fn queried_name(query: &[u8]) -> String {
    let mut labels = Vec::new();
    let mut rest = query.get(12..).unwrap_or_default();
    while let Some((label, after)) =
        rest.split_first().and_then(|(length, after)| after.split_at_checked((*length).into()))
    {
        if label.is_empty() {
            break;
        }
        labels.push(String::from_utf8_lossy(label).to_lowercase());
        rest = after;
    }
    labels.join(".")
}
