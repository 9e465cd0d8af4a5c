//! The recorder around a hook, and the stand-in for a listed program.

use crate::catalog::{HookEvent, HookFault, is_payload_of};
use crate::observe::guard::{Note, Stream};
use crate::plan::GuardStep;
use crate::world::layout;
use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, raise};
use nix::unistd::Pid;
use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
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
            record(file, &[&[&*format!("{}{file}", layout::UNCOVERED)], rest].concat())
        }
        ["tied", program, rest @ ..] => tied(program, rest),
        ["tap", call, "stdout"] => tap(call, Stream::Stdout),
        ["tap", call, "stderr"] => tap(call, Stream::Stderr),
        _ => return None,
    };
    Some(outcome.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        super::MISUSE.into()
    }))
}

fn armed() -> GuardStep {
    std::fs::read(layout::ARMED).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}

/// Fails where the real program is to run.
fn stand_in(id: &str) -> Result<ExitCode> {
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
    let call = crate::plan::random_word();
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let payload = String::from_utf8_lossy(&input).into_owned();
    let step = armed();
    let fault =
        step.fault.filter(|(_, name)| is_payload_of(HookEvent::BeforeTool, name, &payload)).map(|(fault, _)| fault);
    Note::Called { call: call.clone(), file: file.to_owned(), payload, fault }.send();
    let status = match fault {
        None => run(&call, argv, input)?,
        Some(fault) => misbehave(fault, step.hang_seconds),
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    Note::Ended { call, exit_code: code }.send();
    match status.signal() {
        Some(libc::SIGKILL) => raise(Signal::SIGKILL)?,
        Some(signal) => signal_hook::low_level::emulate_default_handler(signal)?,
        None => {}
    }
    Ok(u8::try_from(code)?.into())
}

fn misbehave(fault: HookFault, hang_seconds: u64) -> std::process::ExitStatus {
    match fault {
        HookFault::Crash => eprintln!("the hook crashed"),
        HookFault::Timeout => std::thread::sleep(Duration::from_secs(hang_seconds)),
        HookFault::Rubbish => println!("{{this is not JSON"),
    }
    ExitStatusExt::from_raw(i32::from(fault == HookFault::Crash) << 8)
}

fn run(call: &str, argv: &[&str], input: Vec<u8>) -> Result<std::process::ExitStatus> {
    let mut signals = signal_hook::iterator::Signals::new([libc::SIGTERM, libc::SIGINT, libc::SIGHUP])?;
    // Processes of their own, so that the host's pipes stay open exactly as long as the hook's do.
    let start_tap = |stream: &str, stdout: Stdio, stderr: Stdio| {
        Command::new(layout::ACT)
            .args(["tap", call, stream])
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
    };
    let mut out = start_tap("stdout", Stdio::inherit(), Stdio::piped())?;
    let mut err = start_tap("stderr", Stdio::piped(), Stdio::inherit())?;
    let pipe = |tap: &mut Child| tap.stdin.take().expect("piped");
    let mut hook = Command::new(layout::ACT)
        .arg("tied")
        .args(argv)
        .env_remove("BASH_ENV")
        .stdin(Stdio::piped())
        .stdout(pipe(&mut out))
        .stderr(pipe(&mut err))
        .spawn()?;
    let (pid, mut stdin) = (Pid::from_raw(hook.id().cast_signed()), pipe(&mut hook));
    std::thread::spawn(move || stdin.write_all(&input));
    std::thread::spawn(move || signals.forever().try_for_each(|signal| kill(pid, Signal::try_from(signal).ok())));
    let status = hook.wait()?;
    let (drained, wait) = std::sync::mpsc::channel();
    std::thread::spawn(move || drained.send([out.wait(), err.wait()]));
    let _ = wait.recv_timeout(DRAIN);
    Ok(status)
}

/// Becomes the hook, which then dies with its recorder as it would by the host's own KILL.
fn tied(program: &str, args: &[&str]) -> Result<ExitCode> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    Err(Command::new(program).args(args).exec())
        .with_context(|| program.trim_start_matches(layout::UNCOVERED).to_owned())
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
