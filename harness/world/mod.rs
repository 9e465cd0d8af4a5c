//! The throwaway world: namespaces, fixture and shim, and the supervision of the subject inside.
//!
//! The harness starts itself again as the *starter*, which enters new namespaces and forks *PID 1*. The starter's
//! standard input is the lifeline: when the harness dies, PID 1 reads its end and exits, and the kernel ends the rest.

mod build;
mod children;
mod degrade;
pub mod drive;
mod fixture;
mod image;
mod init;
pub mod model;
pub mod observe;
mod patches;
mod root;
mod scout;
mod site;
pub(crate) mod sys;

pub use children::Children;
pub use image::Image;
pub use init::main as starter_main;
pub use sys::raise_loopback;

use crate::base::error::{Error, Result};
use crate::base::process::executable;
use crate::protocol::paths;
use crate::protocol::{Orders, WorldReply};
use anyhow::{Context, bail};
use nix::unistd::{getegid, geteuid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// The first argument that makes this program a world's starter.
pub const STARTER_FLAG: &str = "__world";
/// No world lives longer, whatever happens inside.
const LIFETIME: Duration = Duration::from_mins(60);
/// Root's worlds run as nobody: a process mapped to the real root could write the machine's sysctls.
const NOBODY: u32 = 65534;

pub const NO_NAMESPACES: &str = "sandproof needs unprivileged user namespaces, and mounts inside them. \
On Ubuntu 24.04 and GitHub's runners: `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. \
In Docker: `--security-opt` with `seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`. \
Elsewhere, `user.max_user_namespaces` must be above 0. `sandproof doctor` says more.";

/// What a starter is sent. Without an image, it only makes that of the layout.
#[derive(Serialize, Deserialize)]
struct Errand<'a> {
    orders: Cow<'a, Orders>,
    image: Option<Cow<'a, Image>>,
}

/// Carries out the orders in a fresh world. An error means that no world could be built.
pub fn run(orders: &Orders, image: &Image) -> Result<WorldReply> {
    send(&Errand { orders: Cow::Borrowed(orders), image: Some(Cow::Borrowed(image)) })
}

/// Builds the layout that the orders name, in a world with nothing of their subject.
pub fn make_image(orders: &Orders) -> Result<Image> {
    let mut orders = Orders { without: None, build: None, places: orders.layout.places.clone(), ..orders.clone() };
    orders.mounts.retain(|mount| mount.target == Path::new(paths::SANDPROOF));
    orders.host.shims.clear();
    send(&Errand { orders: Cow::Owned(orders), image: None })
}

fn send<Reply: DeserializeOwned>(errand: &Errand) -> Result<Reply> {
    let mut starter = Command::new(executable()?)
        .arg0("sandproof")
        .arg(STARTER_FLAG)
        .env_clear()
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| Error::unable(format!("cannot start a world: {error}")))?;
    let outcome = converse(&mut starter, errand);
    let mut complaint = String::new();
    let _ = starter.stderr.take().expect("piped").take(4096).read_to_string(&mut complaint);
    let _ = starter.wait();
    outcome.map_err(|error| match complaint.trim() {
        "" => Error::unable(format!("cannot build a world: {error:#}")),
        complaint => Error::unable(format!("cannot build a world: {complaint}")),
    })
}

fn converse<Reply: DeserializeOwned>(starter: &mut Child, errand: &Errand) -> anyhow::Result<Reply> {
    let mut lifeline = starter.stdin.take().expect("piped");
    let mut replies = BufReader::new(starter.stdout.take().expect("piped"));
    if replies.read_line(&mut String::new())? == 0 {
        bail!("the starter ended at once");
    }
    map_ids(starter.id()).map_err(|error| anyhow::anyhow!("map the world's user: {error}\n{NO_NAMESPACES}"))?;
    lifeline.write_all((serde_json::to_string(errand)? + "\n").as_bytes())?;
    let (done, deadline) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        let _ = deadline.recv_timeout(LIFETIME);
        drop(lifeline);
    });
    let mut record = String::new();
    replies.read_line(&mut record)?;
    drop(done);
    serde_json::from_str(&record).context("it ended without a result")
}

fn map_ids(starter: u32) -> std::io::Result<()> {
    let write = |file: &str, text: &str| std::fs::write(format!("/proc/{starter}/{file}"), text);
    let map = |uid: u32, gid: u32| {
        write("uid_map", &format!("{} {uid} 1", paths::UID))?;
        write("gid_map", &format!("{} {gid} 1", paths::UID))
    };
    if geteuid().is_root() {
        return map(NOBODY, NOBODY);
    }
    write("setgroups", "deny")?;
    map(geteuid().as_raw(), getegid().as_raw())
}
