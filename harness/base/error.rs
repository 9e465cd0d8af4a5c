//! Exit codes, and the errors that carry one.

use std::fmt;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Every promise held.
    Passed = 0,
    /// A promise failed.
    Failed = 1,
    /// Wrong usage, or a bad file.
    Usage = 2,
    /// We could not tell.
    Unknown = 3,
}

impl Exit {
    /// The graver of two outcomes: a failed promise outranks "could not tell".
    #[must_use]
    pub fn worst(self, other: Exit) -> Exit {
        [Exit::Usage, Exit::Failed, Exit::Unknown]
            .into_iter()
            .find(|exit| self == *exit || other == *exit)
            .unwrap_or(Exit::Passed)
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// An expected failure. Its message names the cause and, where there is one, the next step.
#[derive(Clone, Debug)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The user's command or file is wrong (exit 2).
    pub fn usage(message: impl Into<String>) -> Self {
        Self { exit: Exit::Usage, message: message.into() }
    }

    /// The machine or the network did not let us find out (exit 3).
    pub fn unable(message: impl Into<String>) -> Self {
        Self { exit: Exit::Unknown, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
