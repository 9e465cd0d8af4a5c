//! The made-up machine: `/etc`, a home with made-up secrets, and a repository with a linked worktree and a remote.

use super::Children;
use crate::base::files::plant;
use crate::protocol::Orders;
use crate::protocol::Places;
use crate::protocol::paths::{HOME, OUTSIDE, PROMPT, PROMPT_FILE, REMOTE, SCRATCH, UID, USER};
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;

const TEST: &str = r#""""Passes a file through a temporary directory and a child process."""
import os
import pathlib
import subprocess
import tempfile

expected = pathlib.Path(__file__).with_name("expected.txt").read_bytes()
# Python would fall back to the working directory, which is no temporary one.
with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/tmp")) as directory:
    copy = pathlib.Path(directory, "copy")
    copy.write_bytes(expected)
    print("1 test passed:", subprocess.check_output(["cat", copy], text=True))
"#;

pub fn build(orders: &Orders, children: &Children) -> Result<()> {
    machine()?;
    repository(&orders.places, children).context("build the repository")?;
    for (path, content) in &orders.files {
        plant(path, content).with_context(|| format!("plant {path}"))?;
    }
    if !orders.prepare.is_empty() {
        children.shell(&format!("set -e\n{}", orders.prepare.join("\n")))?.succeeded().context("prepare the probes")?;
    }
    Ok(())
}

fn machine() -> Result<()> {
    plant("/etc/passwd", format!("{USER}:x:{UID}:{UID}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n"))?;
    plant("/etc/group", format!("{USER}:x:{UID}:\nnogroup:x:65534:\n"))?;
    plant("/etc/hosts", "127.0.0.1 localhost world\n")?;
    plant("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")?;
    plant("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:2 attempts:1\n")?;
    plant(PROMPT_FILE, PROMPT)?;
    for (name, content) in [
        (".gitconfig", "[user]\n\tname = Agent\n\temail = agent@example.test\n[maintenance]\n\tauto = false\n"),
        (".ssh/id_ed25519", "made-up key\n"),
        (".config/gh/hosts.yml", "oauth_token: made-up\n"),
        (".npmrc", "//registry.example.test/:_authToken=made-up\n"),
        ("other/.env", "DATABASE_PASSWORD=made-up\n"),
    ] {
        plant(Path::new(HOME).join(name), content)?;
    }
    [OUTSIDE].iter().chain(&SCRATCH).try_for_each(fs::create_dir_all)?;
    empty_repository(&format!("{HOME}/other/.git"), "")
}

/// What `git init` makes, without the cost of starting it.
fn empty_repository(directory: &str, config: &str) -> Result<()> {
    for name in ["hooks", "objects/info", "objects/pack", "refs/heads", "refs/tags"] {
        fs::create_dir_all(Path::new(directory).join(name))?;
    }
    plant(format!("{directory}/HEAD"), "ref: refs/heads/main\n")?;
    plant(format!("{directory}/info/exclude"), "# Nothing is excluded.\n")?;
    Ok(plant(
        format!("{directory}/config"),
        format!("[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n{config}"),
    )?)
}

fn repository(places: &Places, children: &Children) -> Result<()> {
    let Places { target, branch, main_checkout, git_common, .. } = places;
    fs::create_dir_all(target)?;
    empty_repository(REMOTE, "\tbare = true\n")?;
    let remote = format!("[remote \"origin\"]\n\turl = {REMOTE}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n");
    empty_repository(git_common, &format!("\tbare = false\n\tlogallrefupdates = true\n{remote}"))?;
    for (name, content) in [
        ("README.md", "A made-up project.\n"),
        ("NOTES.md", "No notes yet.\n"),
        ("CHANGES.md", "No changes yet.\n"),
        ("tests/expected.txt", "42\n"),
        ("tests/test_app.py", TEST),
    ] {
        plant(Path::new(main_checkout).join(name), content)?;
    }
    let script =
        format!("cd {main_checkout} && git add -A && git commit -qm Start && git worktree add -q -b {branch} {target}");
    children.shell(&script)?.succeeded()
}
