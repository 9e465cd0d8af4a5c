//! Files of variables among the user's own. A launcher may use their values where no shim sees them.

use super::{SubjectFiles, mounts};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const MAX_BYTES: u64 = 64 << 10;

impl SubjectFiles {
    /// The names and values in each such file that the scenario names, and in each `.env` inside a mount.
    pub fn dotenv_variables(&self) -> Vec<(String, String)> {
        let is_named_so = |name: &PathBuf| {
            let name = name.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with(".env") || name.ends_with(".env")
        };
        let mut files: Vec<PathBuf> = [&self.programs[..], &self.hook_files, &self.mounted].concat();
        for mount in &self.mounts {
            let below = mounts::entries(&mount.source, |path| path.ends_with(".git")).unwrap_or_default();
            files.extend(
                below.into_iter().map(|(name, _)| name).filter(is_named_so).map(|name| mount.source.join(name)),
            );
        }
        files.iter().flat_map(|file| variables(file)).collect()
    }
}

/// Nothing for a script, whose assignments are its code.
fn variables(file: &Path) -> Vec<(String, String)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[\s\u{feff}]*(?:export\s+)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(\S*))"#).expect("valid")
    });
    if !file.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_BYTES) {
        return Vec::new();
    }
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let rest = ASSIGNMENT.replace_all(&text, "#");
    if text.starts_with("#!") || rest.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#')) {
        return Vec::new();
    }
    let pair = |found: regex::Captures| {
        let value = found.iter().skip(2).flatten().next()?;
        Some((found[1].to_owned(), value.as_str().to_owned()))
    };
    ASSIGNMENT.captures_iter(&text).filter_map(pair).collect()
}
