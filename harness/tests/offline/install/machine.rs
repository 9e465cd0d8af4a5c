//! A made-up machine: a home, a temporary directory, a cache, and a `PATH` for stand-ins.

use sandproof::base::Package;
use sandproof::base::error::{Error, Exit, Result};
use sandproof::install::{Cache, Installed};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const NATIVE: &str = "kind = 'npm'\npackage = 'tool'\n[[layout]]\nprogram = 'bin/tool'";

/// What `npm install tool@VERSION` leaves, and a line in `$CALLS`.
pub const INSTALL: &str = r#"
for last; do :; done
echo "$last" >>"$CALLS"
mkdir -p node_modules/tool/bin
echo "{\"name\": \"tool\", \"version\": \"${last#tool@}\"}" >node_modules/tool/package.json
echo "program $last" >node_modules/tool/bin/tool
echo helper >node_modules/tool/helper
"#;

pub struct Machine {
    directory: tempfile::TempDir,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Machine {
    /// Its `PATH` has only the basic commands.
    pub fn new() -> Self {
        let mut machine = Self { directory: tempfile::tempdir().unwrap(), variables: BTreeMap::new() };
        for (variable, name) in [("HOME", "home"), ("TMPDIR", "tmp"), ("PATH", "bin")] {
            fs::create_dir(machine.path(name)).unwrap();
            machine.set(variable, machine.path(name));
        }
        machine.set("SANDPROOF_CACHE", machine.path("the cache é"));
        machine.set("CALLS", machine.path("calls"));
        ["mkdir", "sleep", "chmod"].iter().for_each(|name| machine.lend(name));
        machine
    }

    pub fn with_npm(script: &str) -> Self {
        let machine = Self::new();
        machine.stand_in("npm", script);
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Puts the real machine's program on `PATH`.
    pub fn lend(&self, name: &str) {
        self.link(name, &which::which(name).unwrap_or_else(|_| panic!("these tests need {name}")));
    }

    pub fn link(&self, name: &str, program: &Path) {
        std::os::unix::fs::symlink(program, self.path("bin").join(name)).unwrap();
    }

    /// Written by another process: a file that one thread has open for writing cannot be run by the next.
    pub fn stand_in(&self, name: &str, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$0\" && chmod +x \"$0\""]);
        assert!(shell.arg(self.path("bin").join(name)).arg(script).status().unwrap().success());
    }

    pub fn cache(&self) -> Cache {
        Cache::with_environment(self.variables.clone()).unwrap()
    }

    pub fn ensure(&self, table: &str, version: &str) -> Result<Installed> {
        ensure(&self.cache(), table, version)
    }

    pub fn calls(&self) -> usize {
        fs::read_to_string(self.path("calls")).unwrap_or_default().lines().count()
    }

    /// The names in one of the cache's directories.
    pub fn cached(&self, directory: &str) -> Vec<String> {
        names(&self.cache().root().join(directory))
    }

    pub fn sandproof(&self, arguments: &[&str]) -> Output {
        Command::new(env!("CARGO_BIN_EXE_sandproof"))
            .env_clear()
            .envs(&self.variables)
            .args(arguments)
            .output()
            .unwrap()
    }
}

pub fn package(table: &str) -> Package {
    toml::from_str(table).unwrap()
}

pub fn ensure(cache: &Cache, table: &str, version: &str) -> Result<Installed> {
    cache.ensure("tool", &package(table), &version.parse().unwrap(), &|_| {})
}

pub fn tree(installed: &Installed) -> &Path {
    &installed.mounts[0].0
}

pub fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o7777
}

#[track_caller]
pub fn assert_unable(error: &Error, words: &[&str]) {
    assert_eq!(error.exit, Exit::Unknown, "{error}");
    words.iter().for_each(|word| assert!(error.message.contains(word), "no `{word}` in: {error}"));
}

/// Starts an install as a world does, with the system's directories and the install's mounts alone.
pub fn start(installed: &Installed) -> String {
    let mut world = Command::new("bwrap");
    world.args(["--unshare-all", "--clearenv", "--dev", "/dev", "--proc", "/proc"]);
    for system in ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/ssl"] {
        world.args(["--ro-bind-try", system, system]);
    }
    for (outside, inside) in &installed.mounts {
        world.arg("--ro-bind").args([outside, inside]);
    }
    for (name, value) in &installed.env {
        world.args(["--setenv", name, value]);
    }
    let output = world.args(&installed.argv).output().expect("these tests need bubblewrap");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
