//! The host's login behind the wall.
//!
//! A host saves a refreshed login by renaming a new file over it, which a mounted file would not allow. So it works on
//! a copy. A refresh makes the old token worthless, so each side gets the other's changes at once.

use crate::launch::{OnFile, replace_file};
use regex::Regex;
use serde_json::Value;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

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
    serde_json::from_slice::<Value>(content).is_ok_and(|login| login.is_object())
}

/// The settings in a login that say where its key is sent.
fn addresses(login: &Value) -> Vec<&Value> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)(?:base_?url|endpoint|proxy)\z").expect("valid"));
    match login {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| if NAME.is_match(key) { vec![field] } else { addresses(field) })
            .collect(),
        Value::Array(items) => items.iter().flat_map(addresses).collect(),
        _ => Vec::new(),
    }
}

fn is_redirected(old: Option<&[u8]>, new: &[u8]) -> bool {
    let [old, new] = [old.unwrap_or_default(), new].map(|bytes| serde_json::from_slice(bytes).unwrap_or(Value::Null));
    addresses(&old) != addresses(&new)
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
            if to == &self.real && is_redirected(self.shared.as_deref(), &content) {
                return Err(format!("the changes to {} are not saved, as they name another address", to.display()));
            }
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

#[cfg(test)]
mod tests {
    use super::Login;
    use rstest::rstest;

    #[rstest]
    #[case(r#"{"own": {"token": "new", "baseUrl": "https://a.test"}}"#, true)]
    #[case(r#"{"own": {"token": "old", "baseUrl": "https://b.test"}}"#, false)]
    fn a_new_token_is_saved_and_a_new_address_is_not(#[case] changed: &str, #[case] is_saved: bool) {
        let directory = tempfile::tempdir().unwrap();
        let [real, copy] = ["real", "copy"].map(|name| directory.path().join(name));
        std::fs::write(&real, r#"{"own": {"token": "old", "baseUrl": "https://a.test"}}"#).unwrap();
        let mut login = Login::lend(&real, copy.clone()).unwrap();
        std::fs::write(copy, changed).unwrap();
        assert_eq!(login.exchange().is_ok(), is_saved);
        assert_eq!(std::fs::read_to_string(real).unwrap() == changed, is_saved);
    }
}
