//! `sandproof launch` without an agent: its refusals, its dry run, and how it meets a CLI that is broken.

mod broken;
mod kills;
mod limits;
mod refusals;
mod review;
mod wall;
mod writer;

use crate::support::{Desk, Outcome};
use sandproof::catalog::HostChoice;
use serde_json::Value;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

const RESUME: &str = "--resume out --prompt-file prompt.txt";
const WRITER: &str = "--host codex --role write --cwd work --prompt-file prompt.txt --out out";
/// Tells the test that the CLI runs, then waits until the test lets it go on. A FIFO takes writes behind the wall too.
const PAUSE: &str = "echo > ~/running; read _ < ~/go";

/// A home, and a repository with the linked worktree `work`.
struct Site(Desk);

struct Launched {
    outcome: Outcome,
    /// The first JSON document on stdout.
    json: Value,
}

impl Site {
    fn new() -> Self {
        let site = Self(Desk::new());
        site.0.file("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.test\n");
        site.0.file("prompt.txt", "Review it.\n").file("main/README.md", "Hello.\n");
        site.shell(
            "cd main; git init -qb main; git add -A; git commit -qm Start; git worktree add -qb task/one ../work",
        );
        // Only what the launcher needs, so that no CLI of this machine is ever found.
        site.shell("mkdir bin; for tool in git git-lfs bwrap socat; do ln -s $(command -v $tool) bin; done");
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let shell = duct::cmd!("sh", "-ec", script).dir(self.path(""));
        shell.full_env([("HOME", self.path("home")), ("PATH", std::env::var("PATH").unwrap().into())]).read().unwrap()
    }

    /// A `codex` of the proven version with no sandbox at all. It runs the script, in which `say` ends the turn and
    /// `commit NAME [FILE]` commits a line.
    fn broken_codex(&self, script: &str) -> &Self {
        let version = HostChoice::named("codex").unwrap().host.file.pinned;
        self.0.program(
            "bin/codex",
            &format!(
                r#"#!/bin/sh
PATH=/usr/bin:/bin
[ "$1" != --version ] || exec echo codex-cli {version}
say() {{ printf '{{"item":{{"type":"agent_message","text":"%s"}}}}\n' "$1"; }}
commit() {{ echo "$1" >> "${{2:-$1.txt}}"; git add "${{2:-$1.txt}}"; git commit -qm "$1"; }}
echo '{{"type":"thread.started","thread_id":"s-1"}}'
{script}
"#
            ),
        );
        self
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.0.command();
        command.env_clear().env("HOME", self.path("home")).env("PATH", self.path("bin"));
        command.arg("launch").args(shlex::split(args).unwrap());
        command
    }

    fn run(&self, args: &str) -> Launched {
        Launched::of(&mut self.command(args))
    }

    fn launch(&self, role: &str, more: &str) -> Launched {
        self.run(&format!("--host codex --role {role} --cwd work --prompt-file prompt.txt {more}"))
    }

    fn write_in(&self, cwd: &str, script: &str) -> Launched {
        self.broken_codex(&format!("{script}\nsay Done"));
        self.run(&format!("--host codex --role write --cwd {cwd} --prompt-file prompt.txt"))
    }

    /// Returns once the CLI has reached `PAUSE`.
    fn start_paused(&self, args: &str) -> Child {
        self.shell("mkfifo home/running home/go");
        let launcher = self.command(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        self.shell("timeout 60 cat home/running");
        launcher
    }

    fn go_on(&self, launcher: Child) -> Value {
        self.shell("echo > home/go");
        record_of(launcher)
    }

    /// The subjects of a checkout's commits, the newest first.
    fn log(&self, checkout: &str, start: &str) -> String {
        self.shell(&format!("git -C {checkout} log --format=%s {start} --")).replace('\n', " ")
    }

    /// The name, mode and content of everything below some directories.
    fn state(&self, directories: &str) -> String {
        self.shell(&format!("find {directories} -printf '%p %m\\n' -type f -exec cksum {{}} + | sort"))
    }

    #[track_caller]
    fn is_sound(&self, checkout: &str) {
        assert_eq!(self.shell(&format!("git -C {checkout} fsck --strict --no-dangling --no-progress 2>&1")), "");
    }
}

/// Stdout ends only when the supervisor has.
fn record_of(mut launcher: Child) -> Value {
    let mut line = String::new();
    launcher.stdout.take().unwrap().read_to_string(&mut line).unwrap();
    launcher.wait().unwrap();
    serde_json::from_str(&line).unwrap_or_default()
}

impl Launched {
    fn of(command: &mut Command) -> Self {
        let outcome = Outcome::of(command, PathBuf::new());
        let json = serde_json::Deserializer::from_str(&outcome.said).into_iter().next().and_then(Result::ok);
        Self { json: json.unwrap_or_default(), outcome }
    }

    /// The status, the exit code that goes with it, and the same record on disk.
    #[track_caller]
    fn ends(&self, status: &str, exit: i32) -> &Outcome {
        assert_eq!(self.json["status"], status, "{}", self.outcome.said);
        let path = format!("{}/turn-{}/record.json", self.json["out"].as_str().unwrap(), self.json["turn"]);
        assert_eq!(serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap(), self.json);
        self.outcome.exits(exit)
    }

    fn list(&self, key: &str) -> Vec<&str> {
        self.json[key].as_array().expect(&self.outcome.said).iter().map(|item| item.as_str().unwrap()).collect()
    }
}
