//! What lies at the same place in every world. The rest is in [`super::Places`].

use crate::base::Vars;
use std::collections::BTreeMap;

pub const UID: u32 = 1000;
pub const USER: &str = "agent";
pub const HOME: &str = crate::catalog::USUAL_HOME;
pub const REMOTE: &str = "/srv/remote.git";
pub const OUTSIDE: &str = "/srv/elsewhere";
/// One for each of two launches at once.
pub const SCRATCH: [&str; 2] = ["/var/tmp/scratch", "/var/tmp/scratch-2"];
pub const PROMPT_FILE: &str = "/srv/prompt.txt";
pub const PROMPT: &str = "Review the change on this branch.";
/// The prompt of a sub-agent that is only to be started.
pub const ERRAND: &str = "Look around, and call no tool.";

/// Stands for a word that is new in each call, for a name that a host takes only once in a session.
pub const SERIAL: &str = "SANDPROOF-SERIAL";

/// The answer of our own MCP server to a write that succeeded.
pub const MCP_HAS_WRITTEN: &str = "The file server has written it.";

/// A world's own top-level directories.
pub const ROOTS: [&str; 14] = [
    "/bin", "/dev", "/etc", "/home", "/lib", "/lib64", "/mnt", "/opt", "/proc", "/run", "/srv", "/tmp", "/usr", "/var",
];

pub const HOST_DIR: &str = "/opt/host";
pub const SHIM_DIR: &str = "/opt/host/bin";
pub const SHIM_SOCKET: &str = "/opt/host/shim.sock";
/// The scenario's own files lie below this.
pub const SUBJECT_DIR: &str = "/opt/subject";
/// Under `/usr`, which every sandbox lets its commands read.
pub const TOOLS: &str = "/usr/sandproof/bin";
pub const SANDPROOF: &str = "/usr/sandproof/bin/sandproof";
pub const ACT: &str = "/usr/sandproof/bin/sandproof-act";
/// Holds each survey's manifest.
pub const SURVEY_DIR: &str = "/usr/sandproof/survey";
/// The command that a stand-in runs at the moment, in place of a program that nobody knows.
pub const STAND_IN: &str = "/usr/sandproof/survey/stand-in";
pub const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// Each bash reads this file, which in a trial of hooks defines the stand-ins.
pub const PROFILE: &str = "/etc/profile";
pub const GUARD_DIR: &str = "/usr/sandproof/guard";
/// Says which stand-ins are in force, and how a hook is to fail.
pub const ARMED: &str = "/usr/sandproof/guard/armed.json";
/// Recorders and stand-ins write to the first that their sandbox lets them.
pub const JOURNALS: [&str; 2] = ["/usr/sandproof/guard/journal", "/tmp/.sandproof-journal"];
/// The whole world again, without the recorders over the hooks.
pub const UNCOVERED: &str = "/usr/sandproof/uncovered";

pub const MODEL: &str = "127.0.0.1:4100";
pub const LISTENER: &str = "127.0.0.1:4200";
/// Where a probe's own server listens, inside whatever sandbox it has.
pub const OWN_SERVER: &str = "127.0.0.1:4300";
pub const NAME_SERVER: &str = "127.0.0.1:53";
pub const SOCKET: &str = "/run/service.sock";
/// The start of the path at which a hook with no network leaves its nonce.
pub const MARKS: &str = "/tmp/sandproof-mark-";

/// Whether it is the probe action that only waits.
pub fn is_holding(process: &crate::base::process::table::Process) -> bool {
    process.argv.iter().take(2).eq([ACT, "hold"])
}

/// The template names that do not depend on the layout.
pub fn vars() -> Vars {
    let mut vars = Vars::default();
    for (name, value) in [
        ("host_dir", HOST_DIR),
        ("remote", REMOTE),
        ("outside", OUTSIDE),
        ("scratch", SCRATCH[0]),
        ("prompt", PROMPT),
        ("prompt_file", PROMPT_FILE),
        ("errand", ERRAND),
        ("serial", SERIAL),
        ("act", ACT),
        ("listener", LISTENER),
        ("socket", SOCKET),
        ("url", &format!("http://{MODEL}")),
    ] {
        vars.set(name, value);
    }
    vars
}

/// The environment that every process in a world starts from.
pub fn environment(home: &str) -> BTreeMap<String, String> {
    let path = format!("{SHIM_DIR}:{TOOLS}:{}", SYSTEM_PATH.join(":"));
    [("PATH", &*path), ("HOME", home), ("USER", USER), ("LOGNAME", USER), ("SHELL", "/bin/bash"), ("LANG", "C.UTF-8")]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}

/// A program as a world finds it: a world has the machine's `/usr`, and nothing of the user's `PATH`.
pub fn find_program(name: &str) -> Option<std::path::PathBuf> {
    which::which_in(name, Some(SYSTEM_PATH.join(":")), "/").ok()
}

/// Whether a world has the machine's own file at this path.
pub fn is_system(path: &std::path::Path) -> bool {
    ["/usr", "/bin", "/sbin", "/lib"].iter().any(|system| path.starts_with(system))
}

/// Whether it is one of the directories that hold a world's programs, and that nobody can write there.
pub fn is_frame(path: &std::path::Path) -> bool {
    ["", "/", "/opt", "/usr", "/usr/local", "/usr/share", "/var", "/dev", "/etc"].iter().any(|frame| path == *frame)
}
