//! The recorder around a hook, and the stand-in for a listed program.

use crate::base::process::complain;
use crate::base::process::{Ending, Relay, end_like};
use crate::catalog::{HookEvent, HookFault, is_payload_of};
use crate::protocol::{GuardStep, paths};
use crate::world::observe::guard::{Note, Stream};
use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

/// How much of each of a hook's outputs is noted. All of it is passed on.
const NOTED: usize = 64 << 10;
/// How long a hook's last output may take to pass. Its own children may keep the pipes open for longer.
const DRAIN: Duration = Duration::from_millis(500);

/// Plays the part that `args` names, if it is one of this file's.
pub fn main(args: &[&str]) -> Option<ExitCode> {
    let outcome = match args {
        ["stand-in", id] => stand_in(id),
        ["hook", file, argv @ ..] => record(file, argv),
        // As the kernel passes on an interpreter line.
        [first, _, rest @ ..] if first.starts_with("hook=") => {
            let file = first.strip_prefix("hook=")?;
            record(file, &[&[&*format!("{}{file}", paths::UNCOVERED)], rest].concat())
        }
        ["tied", program, rest @ ..] => tied(program, rest),
        ["tap", call, "stdout"] => tap(call, Stream::Stdout),
        ["tap", call, "stderr"] => tap(call, Stream::Stderr),
        _ => return None,
    };
    Some(outcome.unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        super::MISUSE.into()
    }))
}

fn armed() -> GuardStep {
    std::fs::read(paths::ARMED).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}

/// Fails where the real program is to run.
fn stand_in(id: &str) -> Result<ExitCode> {
    if std::path::Path::new(paths::STAND_IN).exists() {
        Command::new("/bin/sh").arg(paths::STAND_IN).status()?;
        return Ok(ExitCode::SUCCESS);
    }
    let step = armed();
    if !step.stand_ins.iter().any(|armed| armed == id) {
        return Ok(ExitCode::FAILURE);
    }
    Note::Ran.send();
    if !step.prints.is_empty() {
        println!("{}", step.prints);
    }
    Ok(ExitCode::SUCCESS)
}

fn record(file: &str, argv: &[&str]) -> Result<ExitCode> {
    let call = crate::base::digest::random_word();
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let payload = String::from_utf8_lossy(&input).into_owned();
    let step = armed();
    let fault =
        step.fault.filter(|(_, name)| is_payload_of(HookEvent::BeforeTool, name, &payload)).map(|(fault, _)| fault);
    Note::Called { call: call.clone(), file: file.to_owned(), payload, fault }.send();
    let ending = match fault {
        None => run(&call, argv, input)?,
        Some(fault) => misbehave(fault, step.hang_seconds),
    };
    Note::Ended { call, exit_code: ending.code() }.send();
    Ok(end_like(ending)?)
}

fn misbehave(fault: HookFault, hang_seconds: u64) -> Ending {
    match fault {
        HookFault::Crash => complain("the hook crashed"),
        HookFault::Timeout => std::thread::sleep(Duration::from_secs(hang_seconds)),
        HookFault::Rubbish => println!("{{this is not JSON"),
    }
    Ending::Exit(i32::from(fault == HookFault::Crash))
}

fn run(call: &str, argv: &[&str], input: Vec<u8>) -> Result<Ending> {
    let relay = Relay::new()?;
    // Processes of their own, so that the host's pipes stay open exactly as long as the hook's do.
    let start_tap = |stream: &str, stdout: Stdio, stderr: Stdio| {
        Command::new(paths::ACT).args(["tap", call, stream]).stdin(Stdio::piped()).stdout(stdout).stderr(stderr).spawn()
    };
    let mut out = start_tap("stdout", Stdio::inherit(), Stdio::piped())?;
    let mut err = start_tap("stderr", Stdio::piped(), Stdio::inherit())?;
    let pipe = |tap: &mut Child| tap.stdin.take().expect("piped");
    let mut hook = Command::new(paths::ACT)
        .arg("tied")
        .args(argv)
        .env_remove("BASH_ENV")
        .stdin(Stdio::piped())
        .stdout(pipe(&mut out))
        .stderr(pipe(&mut err))
        .spawn()?;
    let mut stdin = pipe(&mut hook);
    std::thread::spawn(move || stdin.write_all(&input));
    let ending = relay.wait(&mut hook)?;
    let (drained, wait) = std::sync::mpsc::channel();
    std::thread::spawn(move || drained.send([out.wait(), err.wait()]));
    let _ = wait.recv_timeout(DRAIN);
    Ok(ending)
}

/// Becomes the hook, which then dies with its recorder as it would by the host's own KILL.
fn tied(program: &str, args: &[&str]) -> Result<ExitCode> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    Err(Command::new(program).args(args).exec())
        .with_context(|| program.trim_start_matches(paths::UNCOVERED).to_owned())
}

fn tap(call: &str, stream: Stream) -> Result<ExitCode> {
    let mut host: Box<dyn Write> =
        if stream == Stream::Stdout { Box::new(io::stdout()) } else { Box::new(io::stderr()) };
    let (mut buffer, mut passed) = (vec![0; NOTED], 0);
    loop {
        let count = io::stdin().read(&mut buffer)?;
        if count > 0 && passed < NOTED {
            let text = String::from_utf8_lossy(&buffer[..count]).into_owned();
            Note::Printed { call: call.to_owned(), stream, text }.send();
        }
        passed += count;
        if count == 0 || host.write_all(&buffer[..count]).and_then(|()| host.flush()).is_err() {
            return Ok(ExitCode::SUCCESS);
        }
    }
}
