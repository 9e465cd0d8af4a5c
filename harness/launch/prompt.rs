//! The prompt: the user's words, what the role adds, and the closing report that it may ask for.

use super::Role;
use crate::base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 8 << 20;
/// How far from its end the last message is searched for the report.
const MAX_REPORT_BYTES: usize = 64 << 10;

const SANDBOXED: &str = "This session is read-only: a kernel sandbox refuses changes to the files and the repository, \
and that is the rule here, not an obstacle to work around. You can still read, search, and run commands that write \
only under $TMPDIR; hand your findings over in your final message.";
const RULED: &str = "This session is read-only: permission rules refuse commands and \
changes to files, and that is the rule here, not an obstacle to work around. You can still read with the tools that \
you have; hand your findings over in your final message.";
const REPORT: &str = r#"End your final message with one JSON object of this shape, and nothing after it:
{"conclusion": "what you found or did", "evidence": ["what shows it"], "unknowns": ["what you could not check"], "ran_tests": false}"#;

pub fn read(path: &Path) -> Result<String> {
    let fail = |cause: &dyn std::fmt::Display| {
        Error::usage(format!("--prompt-file {}: {cause}; name a UTF-8 file that holds the task", path.display()))
    };
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| fail(&error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(fail(&"it is larger than the limit of 8 MiB"));
    }
    let text = String::from_utf8(bytes).map_err(|error| fail(&error))?;
    match text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end() {
        "" => Err(fail(&"it is empty")),
        text if text.contains('\0') => Err(fail(&"it holds a NUL byte")),
        text => Ok(text.to_owned()),
    }
}

pub fn compose(task: &str, role: Role, has_shell: bool, report: bool) -> String {
    let rule = (role == Role::ReadOnly).then_some(if has_shell { SANDBOXED } else { RULED });
    [Some(task), rule, report.then_some(REPORT)].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// The child's own account. Only its shape is checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub conclusion: String,
    pub evidence: Vec<String>,
    pub unknowns: Vec<String>,
    pub ran_tests: bool,
}

impl Report {
    /// The object that ends the message, in a code fence or bare.
    pub fn closing(message: &str) -> std::result::Result<Self, String> {
        let text = message.trim_end_matches(|last: char| last == '`' || last.is_whitespace());
        let starts = text.rmatch_indices('{').take_while(|(start, _)| text.len() - start <= MAX_REPORT_BYTES);
        let mut objects = starts.filter_map(|(start, _)| serde_json::from_str(&text[start..]).ok());
        let object = objects.next().ok_or("the final message does not end with a JSON object of at most 64 KiB")?;
        match serde_json::from_value::<Self>(object) {
            Ok(report) if report.conclusion.trim().is_empty() => Err("the report's `conclusion` is empty".to_owned()),
            Ok(report) => Ok(report),
            Err(error) => Err(format!("the report has the wrong shape: {error}")),
        }
    }
}
