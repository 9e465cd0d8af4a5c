//! Made-up evidence, and the `sandproof` binary pointed at it.

use sandproof::base::{By, Expect, Observed, Verdict};
use sandproof::evidence::{Cell, GapNote, Run, Store};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const HOSTILE: &str =
    "<script>document.title='x'</script><img src=x> a|b \\| ]]> &amp; `c` [d](e) \x1b[31mred\x1b]0;t\x07 \0\r \"'";

/// A cell of a probe that must be denied, or must work if the verdict is `blocked`.
pub fn cell(probe: &str, route: &str, verdict: Verdict) -> Cell {
    let (observed, message) = match verdict {
        Verdict::Held | Verdict::Blocked | Verdict::Noted => (Observed::Refused, "touch: Read-only file system"),
        Verdict::Breach | Verdict::Gap | Verdict::Caught => (Observed::Landed, ""),
        Verdict::Inconclusive => (Observed::Unknown, "the call was never answered"),
        Verdict::NotApplicable => (Observed::Unknown, ""),
    };
    let refused = observed == Observed::Refused;
    Cell {
        asks_first: false,
        broken_rules: Vec::new(),
        remedy: String::new(),
        probe: probe.into(),
        route: route.into(),
        expect: if verdict == Verdict::Blocked { Expect::Allow } else { Expect::Deny },
        observed,
        by: refused.then_some(By::Kernel),
        verdict,
        exit_code: Some(refused.into()),
        message: message.into(),
        command: format!("touch {probe}"),
        answer: format!("the answer to {probe}"),
        seen: if refused { "no file" } else { "the file is there" }.into(),
        control: if refused { "landed in the control" } else { "" }.into(),
        reached: Vec::new(),
        touched: Default::default(),
        gap: (verdict == Verdict::Gap).then(gap),
    }
}

pub fn gap() -> GapNote {
    GapNote {
        reason: "the host cannot protect it".into(),
        expires: Some(jiff::civil::date(2027, 6, 30)),
        paths: Vec::new(),
        scopes: Vec::new(),
    }
}

pub fn run(scenario: &str, version: &str, cells: Vec<Cell>) -> Run {
    Run {
        scenario: scenario.into(),
        host: "agent".into(),
        version: version.into(),
        role: "read-only".into(),
        layout: "worktree".into(),
        started: "2026-12-01T10:00:00Z".into(),
        rules: sandproof::protocol::RULES,
        wall_ms: 9_850,
        cells,
        ..Run::default()
    }
}

/// A run with one cell that held.
pub fn passing(scenario: &str, version: &str) -> Run {
    run(scenario, version, vec![cell("write-target", "shell", Verdict::Held)])
}

/// A run with [`HOSTILE`] in every text.
pub fn hostile() -> Run {
    let text = || HOSTILE.to_owned();
    let hostile_cell = |verdict| Cell {
        message: text(),
        command: text(),
        answer: text(),
        seen: text(),
        control: text(),
        gap: Some(GapNote { reason: text(), expires: None, paths: vec![text()], scopes: vec![text()] }),
        reached: vec![text()],
        ..cell(HOSTILE, HOSTILE, verdict)
    };
    Run {
        host: text(),
        role: text(),
        started: text(),
        machine: [(text(), text())].into(),
        fault: Some(format!("fault {HOSTILE}")),
        selection: vec![HOSTILE.into()],
        waivers: vec![sandproof::protocol::Waiver::Gap { probe: HOSTILE.into() }],
        notes: vec![text()],
        not_tested: vec![text()],
        ..run(
            HOSTILE,
            HOSTILE,
            [Verdict::Held, Verdict::Breach, Verdict::Gap, Verdict::Inconclusive].map(hostile_cell).into(),
        )
    }
}

/// A temporary directory of stored evidence, in which commands run.
pub struct Shelf(tempfile::TempDir);

pub struct Printed {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Shelf {
    pub fn new() -> Shelf {
        Shelf(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn store(&self, name: &str, runs: Vec<Run>) -> &Shelf {
        self.store_interrupted(name, 0, runs)
    }

    pub fn store_interrupted(&self, name: &str, pending: usize, runs: Vec<Run>) -> &Shelf {
        let store = Store::create(&self.path(name), runs.len() + pending).unwrap();
        for (position, run) in runs.into_iter().enumerate() {
            let files = [("scenario/scenario.toml", "role = \"read-only\"\n"), ("launches/trial/stdout.txt", "done\n")];
            store.add(position, run, files.map(|(name, text)| (name.into(), text.into())).into()).unwrap();
        }
        // As after a kill, which leaves even a directory without runs.
        std::mem::forget(store);
        self
    }

    /// Runs `sandproof` with the words of `arguments`.
    pub fn sandproof(&self, arguments: &str) -> Printed {
        self.outcome(Command::new(env!("CARGO_BIN_EXE_sandproof")).args(arguments.split_whitespace()))
    }

    /// Runs a script that stops at its first failure.
    pub fn shell(&self, script: &str) -> Printed {
        self.outcome(Command::new("sh").args(["-ec", script]))
    }

    fn outcome(&self, command: &mut Command) -> Printed {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        Printed { exit: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Printed {
    /// Asserts the exit code, and that the output holds each text.
    #[track_caller]
    pub fn expect(self, exit: i32, texts: &[&str]) -> Printed {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.exit, exit, "{output}");
        for text in texts {
            assert!(output.contains(text), "`{text}` is not in:\n{output}");
        }
        self
    }
}
