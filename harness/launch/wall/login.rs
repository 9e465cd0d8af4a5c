//! The host's login behind the wall.
//!
//! A host saves a refreshed login by renaming a new file over it, which a mounted file would not allow. So it works on
//! a copy. A refresh makes the old token worthless, so each side gets the other's changes at once.

use crate::launch::{OnFile, replace_file};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 1 << 20;

pub struct Login {
    real: PathBuf,
    copy: PathBuf,
    /// What both held when they were last alike.
    shared: Option<Vec<u8>>,
}

/// Nothing for a link, which could lead to any file of the user's.
fn read(path: &Path) -> Option<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// Half of a write is no JSON.
fn is_whole(content: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(content).is_ok_and(|login| login.is_object())
}

impl Login {
    pub fn lend(real: &Path, copy: PathBuf) -> Result<Self, String> {
        let real = real.canonicalize().unwrap_or_else(|_| real.to_owned());
        let shared = read(&real);
        shared.iter().try_for_each(|content| replace_file(&copy, content))?;
        Ok(Self { real, copy, shared })
    }

    /// Where both have changed, the user's own wins.
    pub fn exchange(&mut self) -> Result<(), String> {
        for (from, to) in [(&self.real, &self.copy), (&self.copy, &self.real)] {
            let Some(content) = read(from).filter(|now| Some(now) != self.shared.as_ref() && is_whole(now)) else {
                continue;
            };
            // In place where no file can be renamed over it, as in a container that mounts the login alone.
            replace_file(to, &content).or_else(|cause| match to == &self.real {
                true => fs::write(to, &content).on("save the refreshed login in", to),
                false => Err(cause),
            })?;
            self.shared = Some(content);
        }
        Ok(())
    }
}
