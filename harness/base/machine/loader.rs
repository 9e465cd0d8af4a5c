//! The loader that a native program names. Without it the kernel answers "no such file" for a program that is there.

use super::System;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The start of a 64-bit, little-endian ELF file. Hosts are released in no other form.
const MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// Offsets in the file's header, and in an entry of its table of segments.
const TABLE_START: u64 = 32;
const ENTRY_SIZE: u64 = 54;
const ENTRY_COUNT: u64 = 56;
const SEGMENT_START: u64 = 8;
const SEGMENT_SIZE: u64 = 32;
const NAMES_THE_LOADER: u64 = 3;
const LONGEST_PATH: u64 = 4096;

/// Nothing for a static program, a script, or a file that cannot be read.
pub fn loader_of(program: &Path) -> Option<PathBuf> {
    let file = File::open(program).ok()?;
    let bytes = |start: u64, size: u64| {
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
    };
    let number = |start, size| Some(bytes(start, size)?.iter().rfold(0, |sum, byte| sum << 8 | u64::from(*byte)));
    if bytes(0, MAGIC.len() as u64)? != MAGIC {
        return None;
    }
    let (table, size) = (number(TABLE_START, 8)?, number(ENTRY_SIZE, 2)?);
    let mut entries = (0..number(ENTRY_COUNT, 2)?).filter_map(|index| table.checked_add(index * size));
    let entry = entries.find(|entry| number(*entry, 4) == Some(NAMES_THE_LOADER))?;
    let name = bytes(number(entry + SEGMENT_START, 8)?, number(entry + SEGMENT_SIZE, 8)?.min(LONGEST_PATH))?;
    Some(OsStr::from_bytes(name.split(|byte| *byte == 0).next()?).into())
}

/// NixOS puts a program in the loader's place that only prints an apology.
pub(super) fn is_usable(loader: &Path) -> bool {
    loader.canonicalize().is_ok_and(|real| !real.to_string_lossy().contains("stub-ld"))
}

/// The cause and the remedy, if this machine lacks the program's loader.
pub fn why_unstartable(program: &Path) -> Option<String> {
    let loader = loader_of(program).filter(|loader| !is_usable(loader))?;
    let lack = format!("it needs the loader {}", loader.display());
    Some(match System::here().without_glibc() {
        Some(cause) => format!("{lack}, but {cause}"),
        None => format!("{lack}, which this machine lacks, so it was built for another system"),
    })
}

#[cfg(test)]
mod tests {
    use super::loader_of;
    use std::path::Path;

    #[test]
    fn the_loader_is_the_one_that_the_kernel_has_mapped() {
        let loader = loader_of(Path::new("/proc/self/exe")).unwrap().canonicalize().unwrap();
        assert!(std::fs::read_to_string("/proc/self/maps").unwrap().contains(loader.to_str().unwrap()));
        assert_eq!(loader_of(&loader), None);
    }

    #[test]
    fn the_stub_of_nixos_is_no_loader() {
        let directory = tempfile::tempdir().unwrap();
        for (name, is_usable) in [("hash-stub-ld-x86_64-unknown-linux-musl", false), ("hash-glibc", true)] {
            let (real, link) = (directory.path().join(name), directory.path().join(is_usable.to_string()));
            std::fs::write(&real, "").and_then(|()| std::os::unix::fs::symlink(&real, &link)).unwrap();
            assert_eq!(super::is_usable(&link), is_usable);
        }
    }

    #[test]
    fn a_script_and_a_broken_file_name_none() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let endless = [super::MAGIC, &[0xff; 200]].concat();
        for content in [&b""[..], b"#!/bin/sh\n", super::MAGIC, &endless] {
            std::fs::write(&file, content).unwrap();
            assert_eq!(loader_of(file.path()), None);
        }
    }
}
