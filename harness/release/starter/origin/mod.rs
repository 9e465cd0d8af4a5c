//! Where a workflow gets the very sandproof that wrote it.

mod checkout;

pub use checkout::{Origin, public_url};

use super::WORKFLOW;
use crate::base::error::{Error, Result};

/// Stands in the workflow for what is not known.
const BLANK: &str = "FILL-IN";

impl Origin {
    /// As `build.rs` has found it.
    pub fn of_this_program() -> Self {
        let known = |value: &str| (!value.is_empty()).then(|| value.to_owned());
        Self {
            url: known(env!("SANDPROOF_ORIGIN_URL")),
            commit: known(env!("SANDPROOF_ORIGIN_COMMIT")),
            is_modified: env!("SANDPROOF_ORIGIN_IS_MODIFIED") == "true",
        }
    }

    /// With what `--source URL[#COMMIT]` says. No error repeats the text, which may hold a password.
    pub fn overridden_by(self, source: &str) -> Result<Self> {
        let (remote, commit) = source.split_once('#').map_or((source, None), |(remote, commit)| (remote, Some(commit)));
        let url = Some(public_url(remote).ok_or_else(|| {
            Error::usage("--source: give a git URL that a CI runner can fetch, such as https://HOST/OWNER/sandproof")
        })?);
        match commit {
            None => Ok(Self { url, ..self }),
            Some(commit) if commit.len() == 40 && commit.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                Ok(Self { url, commit: Some(commit.to_ascii_lowercase()), is_modified: false })
            }
            Some(_) => Err(Error::usage(
                "--source: after `#` give all 40 digits of a commit, since a tag or a branch can move; \
                 `git ls-remote URL NAME` prints them",
            )),
        }
    }

    /// For the workflow's template.
    pub(super) fn values(&self) -> [(&'static str, String); 2] {
        let value = |known: &Option<String>, what: &str| match known {
            Some(known) => format!("\"{known}\""),
            None => format!("{BLANK} # FILL THIS IN: {what}"),
        };
        [
            ("URL", value(&self.url, "the git URL that you install sandproof from")),
            ("COMMIT", value(&self.commit, "all 40 digits of the commit to install")),
        ]
    }

    /// What the user must know of the workflow.
    pub fn note(&self) -> String {
        let (Some(url), Some(commit)) = (&self.url, &self.commit) else {
            let unknown = [("SANDPROOF_URL", &self.url), ("SANDPROOF_COMMIT", &self.commit)];
            let names = Vec::from_iter(unknown.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| *name));
            return format!(
                "Fill in {} in {WORKFLOW}; until then the workflow fails.\n\
                 This sandproof does not know where it can be fetched. `init --source URL#COMMIT` tells it.",
                names.join(" and ")
            );
        };
        let caveat =
            if self.is_modified { "\nThis sandproof was built with changes that the commit lacks." } else { "" };
        format!("The workflow installs sandproof from {url}, at the commit {commit}.{caveat}")
    }
}
