//! `sandproof check`: puts a person's own settings on trial, in a world that is laid out like their own repository.

mod build;
mod clis;
mod document;
mod edit;
mod faults;
mod findings;
mod fix;
mod patch;
mod programs;
mod project;
mod promises;
pub mod screen;
mod settings;
mod tokens;
mod trial;
mod yaml;

pub use clis::{Cli, find_clis};
pub use fix::{Fix, fix, is_fixable};
pub use patch::{Patch, between as patch_between};
pub use project::Project;
pub use settings::Settings;
pub use trial::{Request, Trial};

use crate::base::error::{Error, Result};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The person whose set-up is checked.
pub struct Person {
    /// Without links, as a world has it.
    pub home: String,
    /// The home as `$HOME` spells it.
    written_home: String,
    pub env: std::collections::BTreeMap<String, String>,
}

impl Person {
    pub fn of_this_process() -> Result<Self> {
        let written = std::env::home_dir().ok_or_else(|| Error::usage("there is no home; set HOME to yours"))?;
        let home =
            written.canonicalize().map_err(|error| Error::usage(format!("HOME is {}: {error}", written.display())))?;
        let text = |value: std::ffi::OsString| value.to_string_lossy().into_owned();
        let env = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        Ok(Self { home: home.display().to_string(), written_home: written.display().to_string(), env })
    }

    /// With `~` for the home.
    pub fn short(&self, path: &str) -> String {
        match Path::new(path).strip_prefix(&self.home) {
            Ok(rest) => Path::new("~").join(rest).components().as_path().display().to_string(),
            Err(_) => path.to_owned(),
        }
    }

    /// A command as the evidence has it.
    fn without_home(&self, command: &str) -> String {
        command.replace(&self.home, "~")
    }

    /// Where a check keeps its downloads and its evidence. It is neither in the home nor in the project.
    pub fn store(&self) -> Result<PathBuf> {
        let user = nix::unistd::geteuid().as_raw();
        let directory = PathBuf::from(format!("/var/tmp/sandproof-{user}"));
        let _ = std::fs::DirBuilder::new().mode(0o700).create(&directory);
        let is_own = |found: std::fs::Metadata| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
        if directory.symlink_metadata().is_ok_and(is_own) {
            return Ok(directory);
        }
        let advice = "remove it, or set SANDPROOF_CACHE and give --out";
        Err(Error::unable(format!("{} is not a directory of yours alone; {advice}", directory.display())))
    }
}
