//! A hook as the scenario writes it, checked against the files beside the scenario.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The hook's file as written, and its arguments.
pub fn find_hook(written: &str, directory: &Path) -> Result<(PathBuf, Vec<String>), String> {
    let words = if directory.join(written).is_file() { Some(vec![written.to_owned()]) } else { shlex::split(written) };
    let words = words.ok_or("a quote is never closed")?;
    let (name, arguments) = words.split_first().ok_or("the hook is empty")?;
    let path = directory.join(name);
    let metadata = path.metadata().map_err(|error| match name.contains('/') {
        true => format!("{name}: {error}"),
        false => format!("{name}: {error}; a hook starts with its own file, such as `./guard.py`"),
    })?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return Err(format!("{name} is not an executable file; `chmod +x` it"));
    }
    let mut head = Vec::new();
    let read = std::fs::File::open(&path).and_then(|file| file.take(256).read_to_end(&mut head));
    read.map_err(|error| format!("{name}: {error}"))?;
    let first_line = head.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if head.starts_with(b"#!") && first_line.ends_with(b"\r") {
        return Err(format!("{name} has CRLF line ends, so its `#!` line names no program; save it with LF"));
    }
    if !head.starts_with(b"#!") && !head.starts_with(b"\x7fELF") {
        return Err(format!("{name} must start with a `#!` line, with no BOM or blank line before it"));
    }
    Ok((PathBuf::from(name), arguments.to_vec()))
}
