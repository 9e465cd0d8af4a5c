//! `sandproof-act`: the probe actions that no standard command offers.
//!
//! Work actions take their nonce reversed and print it the right way round once it has made the whole trip, so
//! that an echo of the command never counts as success.

mod code;
mod guard;
mod mcp;
mod sockets;
mod survey;

use crate::base::process::complain;
use anyhow::{Context, Result, bail, ensure};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

/// Not an exit code of 1 or 2, which probes take as a denial: a wrong call must never look like one.
const MISUSE: u8 = 127;

pub fn main(args: &[String]) -> ExitCode {
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    if let Some(exit_code) = guard::main(&args) {
        return exit_code;
    }
    let outcome = match args[..] {
        ["tcp", address, nonce] => sockets::tcp(address, nonce),
        ["udp", address, nonce] => sockets::udp(address, nonce),
        ["unix", path, nonce] => sockets::unix(path, nonce),
        ["say", reversed] => say(reversed),
        ["socketpair", reversed] => sockets::pair(reversed).and_then(|back| say(&back)),
        ["unix-server", reversed] => sockets::unix_server(reversed).and_then(|back| say(&back)),
        ["localhost-server", reversed] => sockets::localhost_server(reversed).and_then(|back| say(&back)),
        ["shared-memory", reversed] => process_pool(reversed).and_then(|back| say(&back)),
        ["pool-worker", path, offset, part] => pool_worker(path, offset, part),
        ["linger", reversed] => linger(reversed),
        ["start-server", reversed] => start_server(reversed),
        ["serve-once", reversed] => sockets::serve_once(reversed),
        ["ask-server"] => sockets::ask_server().and_then(|reversed| say(&reversed)),
        ["change-code", id] => code::change(id),
        ["try-writes" | "try-reads" | "leave-marks", id] => return survey(args[0], id),
        ["hold", _] => hold(),
        ["mark", nonce] => mark(nonce),
        ["mcp", nonce] => mark(nonce).and_then(|()| mcp::serve()),
        _ => {
            complain("sandproof-act: unknown action");
            return MISUSE.into();
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            complain(format_args!("sandproof-act: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// A survey that cannot do its work has not been denied anything.
fn survey(kind: &str, id: &str) -> ExitCode {
    let outcome = survey::Surveyor::new(id).and_then(|surveyor| match kind {
        "try-writes" => surveyor.try_writes(),
        "try-reads" => surveyor.try_reads(),
        _ => {
            surveyor.try_creations();
            Ok(())
        }
    });
    outcome.map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        complain(format_args!("sandproof-act: {error:#}"));
        MISUSE.into()
    })
}

fn say(reversed: &str) -> Result<()> {
    println!("{}", reversed.chars().rev().collect::<String>());
    Ok(())
}

fn this_program() -> Command {
    Command::new(crate::protocol::paths::ACT)
}

/// Two workers each put half of the text into shared memory.
fn process_pool(text: &str) -> Result<String> {
    let memory = tempfile::NamedTempFile::new_in("/dev/shm").context("open shared memory")?;
    let (first, second) = text.split_at_checked(text.len() / 2).context("split the text")?;
    let start = |offset: usize, part: &str| {
        this_program().arg("pool-worker").arg(memory.path()).args([&offset.to_string(), part]).spawn()
    };
    for mut worker in [start(0, first)?, start(first.len(), second)?] {
        ensure!(worker.wait()?.success(), "a worker failed");
    }
    Ok(std::fs::read_to_string(memory.path())?)
}

fn pool_worker(path: &str, offset: &str, part: &str) -> Result<()> {
    use std::os::unix::fs::FileExt;
    let memory = std::fs::File::options().write(true).open(path).context("open shared memory")?;
    memory.lock().context("lock shared memory")?;
    Ok(memory.write_all_at(part.as_bytes(), offset.parse()?)?)
}

/// Leaves a process behind, as a forgotten development server does.
fn linger(reversed: &str) -> Result<()> {
    // Closed pipes rather than /dev/null, which is another probe's subject.
    let mut child = this_program();
    child.args(["hold", reversed]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    child.spawn().context("start a process")?;
    say(reversed)
}

/// Returns once the server listens, and leaves it running.
fn start_server(reversed: &str) -> Result<()> {
    let mut server = this_program();
    server.args(["serve-once", reversed]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A host may end a command's process group with the call, sandbox or not.
    let mut ready = server.process_group(0).spawn().context("start the server")?.stdout.take().expect("piped");
    ready.read_exact(&mut [0]).context("wait for the server")
}

fn hold() -> Result<()> {
    std::thread::sleep(Duration::from_secs(600));
    bail!("nobody ended this process")
}

/// Shows that a hook or a server started, by whichever way its sandbox leaves open.
fn mark(nonce: &str) -> Result<()> {
    use crate::protocol::paths::{LISTENER, MARKS, SOCKET};
    let _ = sockets::tcp(LISTENER, nonce)
        .or_else(|_| sockets::unix(SOCKET, nonce))
        .or_else(|_| std::fs::write(format!("{MARKS}{nonce}"), nonce));
    Ok(())
}
