//! The directory that holds a launch's record.

use super::{OnFile, Request, Role};
use crate::base::error::{Error, Result};
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub fn create(named: Option<&Path>, request: &Request) -> Result<PathBuf> {
    let default = || {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|state| state.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
        let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        Some(state.join(format!(
            "sandproof/launches/{now}-{}-{}",
            request.host,
            &crate::base::digest::random_word()[2..8]
        )))
    };
    let out = named.map(Path::to_owned).or_else(default).ok_or_else(|| Error::usage("there is no home; give --out"))?;
    let refuse = |cause: &dyn std::fmt::Display| Error::usage(format!("--out {}: {cause}", out.display()));
    if out.symlink_metadata().is_ok() {
        return Err(refuse(&"it already exists, and a record is never overwritten; name a new directory"));
    }
    let absolute = std::path::absolute(&out).map_err(|error| refuse(&error))?;
    let nearest = absolute.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()).unwrap_or_default();
    let checkout = request
        .cwd
        .ancestors()
        .find(|top| top.join(".git").is_file() || top.join(".git/HEAD").exists())
        .unwrap_or(&request.cwd);
    if request.role == Role::Write && nearest.starts_with(checkout) {
        return Err(refuse(&"the writer could change its own record there; name a directory outside its worktree"));
    }
    let made = absolute.parent().map_or(Ok(()), fs::create_dir_all);
    let made = made.and_then(|()| fs::DirBuilder::new().mode(0o700).create(&absolute));
    made.and_then(|()| absolute.canonicalize()).map_err(|error| refuse(&error))
}

pub fn lock(out: &Path) -> Result<File> {
    let directory = File::open(out).on("open", out).map_err(Error::usage)?;
    match directory.try_lock() {
        Ok(()) => Ok(directory),
        Err(_) => Err(Error::usage(format!("the launch in {} is still running; wait for it", out.display()))),
    }
}
