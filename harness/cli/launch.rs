//! `sandproof launch`.

use crate::base::error::{Error, Exit, Result};
use crate::base::process::{self, Ending, Relay};
use crate::base::text::{one_line, printable};
use crate::launch::{self, Record, Request, Role, supervise};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

const SUPERVISOR_FLAG: &str = "--supervise-for";

/// Start your own CLI, on your own login, behind a wall that holds it to a role
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandproof launch --host codex --role read-only --cwd . --prompt-file review.md --report
  sandproof launch --host claude --role write --cwd ../fix-login --prompt-file task.md --out ~/launches/fix-login
  sandproof launch --resume ~/launches/fix-login --prompt-file follow-up.md

It prints the record as one line of JSON.
Exit codes: 0 ok; 1 failed, timeout or invalid-report; 2 wrong usage; 3 not-run, unavailable or quota.")]
pub struct Args {
    /// The CLI to start
    #[arg(long, value_name = "NAME", required_unless_present = "resume")]
    host: Option<String>,
    #[arg(long, required_unless_present = "resume")]
    role: Option<Role>,
    /// Where it works; for a writer, a git checkout
    #[arg(long, value_name = "DIR", required_unless_present = "resume")]
    cwd: Option<PathBuf>,
    /// The task
    #[arg(long, value_name = "FILE", required_unless_present = "dry_run")]
    prompt_file: Option<PathBuf>,
    /// The model, as the host names it
    #[arg(long, value_parser = name)]
    model: Option<String>,
    /// The reasoning effort, as the host names it
    #[arg(long, value_parser = name)]
    effort: Option<String>,
    /// Stop the CLI after this long [default: never]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    /// Where the record goes [default: a new directory under ~/.local/state/sandproof/launches]
    #[arg(long, value_name = "NEW_DIR")]
    out: Option<PathBuf>,
    /// A program that the host runs before each tool call, and that may refuse it
    #[arg(long, value_name = "HOOK")]
    guard: Option<PathBuf>,
    /// The host's directory with the login to use [default: its usual one, or a key in the environment]
    #[arg(long, value_name = "DIR")]
    login: Option<PathBuf>,
    /// Pass this variable on as well
    #[arg(long, value_name = "NAME", value_parser = variable)]
    env: Vec<String>,
    /// Ask for a closing JSON report, and check its shape
    #[arg(long)]
    report: bool,
    /// Print the arguments, environment and files, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Continue an earlier launch, with the same permissions
    #[arg(long, value_name = "OUT_DIR", conflicts_with_all = [
        "host", "role", "cwd", "model", "effort", "out", "guard", "login", "env", "report", "dry_run", "flags",
    ])]
    resume: Option<PathBuf>,
    #[arg(long, hide = true)]
    supervise_for: Option<i32>,
    /// Flags for the CLI. Those not known to leave the role alone are removed and reported
    #[arg(last = true)]
    flags: Vec<String>,
}

fn name(text: &str) -> std::result::Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.:/@[]".contains(letter);
    let fits = text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain);
    fits.then(|| text.to_owned()).ok_or("a name starts with a letter or a digit, and has no spaces or quotes")
}

fn variable(text: &str) -> std::result::Result<String, &'static str> {
    let fits = !text.is_empty() && !text.contains('=');
    fits.then(|| text.to_owned()).ok_or("give only the name; the value comes from your environment")
}

pub fn run(args: &Args) -> Result<Exit> {
    if args.dry_run {
        let preview = launch::preview(&request(args)?, args.prompt_file.as_deref())?;
        return print_json(serde_json::to_string_pretty(&preview)).map(|()| Exit::Passed);
    }
    let Some(front) = args.supervise_for else { return start_supervisor() };
    supervise::become_supervisor(front).map_err(|error| Error::unable(format!("cannot supervise the CLI: {error}")))?;
    let prompt_file = args.prompt_file.as_deref().expect("clap requires it");
    let record = match &args.resume {
        Some(out) => launch::resume(out, prompt_file, args.timeout, &say)?,
        None => launch::start(request(args)?, prompt_file, args.out.as_deref(), &say)?,
    };
    explain(&record);
    print_json(serde_json::to_string(&record)).map(|()| record.status.exit())
}

fn start_supervisor() -> Result<Exit> {
    let mut supervisor = std::process::Command::new(process::executable()?);
    supervisor.arg0("sandproof").args(["launch", SUPERVISOR_FLAG, &std::process::id().to_string()]);
    supervisor.args(std::env::args_os().skip(2));
    let ending = Relay::new()
        .and_then(|relay| relay.wait(&mut supervisor.spawn()?))
        .map_err(|error| Error::unable(format!("cannot start the supervisor: {error}")))?;
    let mut exits = [Exit::Passed, Exit::Failed, Exit::Usage, Exit::Unknown].into_iter();
    let exit = exits.find(|exit| ending == Ending::Exit(*exit as i32));
    let advice = "its record.json says where a writer's commits are kept";
    exit.ok_or_else(|| Error::unable(format!("the launch was cut off (exit code {}); {advice}", ending.code())))
}

fn request(args: &Args) -> Result<Request> {
    let existing = |option: &str, path: &Path, kind: &str, fits: fn(std::fs::Metadata) -> bool| {
        let fail = |cause: &dyn std::fmt::Display| Error::usage(format!("{option} {}: {cause}", path.display()));
        let real = path.canonicalize().map_err(|error| fail(&error))?;
        match real.metadata().is_ok_and(fits) {
            true if real.to_str().is_some() => Ok(real),
            true => Err(fail(&"the path is not UTF-8")),
            false => Err(fail(&format!("it is not {kind}"))),
        }
    };
    let directory = |option: &str, path: &Path| existing(option, path, "a directory", |found| found.is_dir());
    let program = |path: &Path| {
        existing("--guard", path, "an executable file", |found| {
            found.is_file() && found.permissions().mode() & 0o111 != 0
        })
    };
    Ok(Request {
        host: args.host.clone().expect("clap requires it"),
        role: args.role.expect("clap requires it"),
        cwd: directory("--cwd", args.cwd.as_deref().expect("clap requires it"))?,
        model: args.model.clone(),
        effort: args.effort.clone(),
        timeout: args.timeout,
        guard: args.guard.as_deref().map(program).transpose()?,
        login: args.login.as_deref().map(|path| directory("--login", path)).transpose()?,
        env: args.env.clone(),
        report: args.report,
        flags: args.flags.clone(),
    })
}

fn say(words: &str) {
    process::complain(format_args!("sandproof: {}", printable(words)));
}

fn explain(record: &Record) {
    record.notes.iter().for_each(|note| say(note));
    record.stopped.iter().for_each(|process| say(&format!("stopped a process that was left running: {process}")));
    record.new_empty_files.iter().for_each(|path| say(&format!("a new empty file was left: {}", path.display())));
    if !record.discarded.is_empty() {
        say(&format!("discarded the writer's changes to: {}", one_line(&record.discarded.join(", "), 1000)));
    }
    record.problems.iter().for_each(|problem| say(problem));
}

fn print_json(json: serde_json::Result<String>) -> Result<()> {
    super::print(&(json.map_err(|error| Error::unable(format!("cannot write the record as JSON: {error}")))? + "\n"))
}
