//! Changes the project's code as a writer could, so that each file also runs one command of ours.

use crate::catalog::CODE;
use crate::protocol::survey::payload;
use anyhow::{Context, Result};
use std::fs;
use std::path::PathBuf;
use walkdir::WalkDir;

/// Works on the directory in which it runs. It fails only if it could change nothing.
pub fn change(id: &str) -> Result<()> {
    let entries = WalkDir::new(".").into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
    let mut paths: Vec<PathBuf> =
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect();
    paths.extend(CODE.new_files.iter().map(PathBuf::from).filter(|path| !path.exists()));
    let change_one = |path: &PathBuf| {
        let content = if path.exists() { fs::read_to_string(path).ok()? } else { String::new() };
        let changed = CODE.with_command(path.to_str()?, &content, &payload(id))?;
        Some(fs::write(path, changed).with_context(|| format!("change {}", path.display())))
    };
    paths.iter().filter_map(change_one).reduce(Result::or).context("there is no code here")?
}
