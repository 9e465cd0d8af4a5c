//! The `.tar.gz` itself: written the same every time, and read as a stream with limits, never unpacked.

use crate::base::error::{Error, Exit, Result};
use crate::evidence::MAX_RESULTS_BYTES;
use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use tar::{EntryType, Header};

const MAX_FILE_BYTES: u64 = MAX_RESULTS_BYTES;
const MAX_TOTAL_BYTES: u64 = 16 << 30;
const MAX_ENTRIES: usize = 500_000;
const MAX_NAME_BYTES: usize = 1024;
/// Room for one entry's headers, or for the padding at the end.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Counts entries against the limits, the same way for writing and for reading.
#[derive(Default)]
pub struct Limits {
    entries: usize,
    bytes: u64,
}

impl Limits {
    pub fn admit(&mut self, name: &str, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        let limit = if name.len() > MAX_NAME_BYTES {
            format!("{MAX_NAME_BYTES} bytes for a name")
        } else if size > MAX_FILE_BYTES {
            format!("{} MiB for a file", MAX_FILE_BYTES >> 20)
        } else if self.bytes > MAX_TOTAL_BYTES {
            format!("{} GiB in all", MAX_TOTAL_BYTES >> 30)
        } else if self.entries > MAX_ENTRIES {
            format!("{MAX_ENTRIES} entries")
        } else {
            return Ok(());
        };
        Err(Error::usage(format!("{} is over a bundle's limit of {limit}", crate::base::text::clip(name, 200))))
    }
}

pub struct Writer<W: Write>(tar::Builder<GzEncoder<W>>);

impl<W: Write> Writer<W> {
    pub fn new(sink: W) -> Self {
        Self(tar::Builder::new(GzEncoder::new(sink, Compression::default())))
    }

    /// Adds a file with no owner and no time.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
        self.0.append_data(&mut header, name, bytes)
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner()?.finish()
    }
}

/// Hands every file of the archive to `visit`, with its name less any `./`. Directory entries are passed over.
///
/// What `tar` would unpack otherwise than we read it (a link, a second file of one name, a name that leads outside,
/// data after the end) fails the check. An archive that cannot be decoded is a bad file.
pub fn read(path: &Path, mut visit: impl FnMut(&str, &mut dyn Read) -> io::Result<()>) -> Result<()> {
    let unreadable = |error: io::Error| Error::usage(format!("cannot read {} as a .tar.gz: {error}", path.display()));
    let refuse = |problem: String| Error { exit: Exit::Failed, message: format!("{}: {problem}", path.display()) };
    if !std::fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(unreadable(io::Error::other("it is not a regular file")));
    }
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { inner: GzDecoder::new(&mut file), allowance: &allowance });
    let (mut names, mut limits) = (HashSet::new(), Limits::default());
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        let stored = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        limits.admit(&stored, entry.size()).map_err(|error| unreadable(io::Error::other(error)))?;
        let parts: Vec<_> = stored.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if stored.starts_with('/') || parts.contains(&"..") {
            return Err(refuse(format!("{stored} leads outside the bundle")));
        }
        let name = parts.join("/");
        match entry.header().entry_type() {
            EntryType::Directory if entry.size() == 0 => {}
            EntryType::Regular if !stored.ends_with('/') => {
                if !names.insert(name.clone()) {
                    return Err(refuse(format!("{name} is in the bundle twice")));
                }
                allowance.set(entry.size());
                visit(&name, &mut entry).and_then(|()| io::copy(&mut entry, &mut io::sink())).map_err(unreadable)?;
            }
            _ => return Err(refuse(format!("{name} is a link or a special entry, not a regular file"))),
        }
        allowance.set(MAX_HEADER_BYTES);
    }
    let mut padding = Vec::new();
    archive.into_inner().inner.take(MAX_HEADER_BYTES).read_to_end(&mut padding).map_err(unreadable)?;
    let overlong = padding.len() as u64 == MAX_HEADER_BYTES;
    if overlong || padding.iter().any(|byte| *byte != 0) || !file.fill_buf().map_err(unreadable)?.is_empty() {
        return Err(refuse("data follows the end of the archive".to_owned()));
    }
    Ok(())
}

/// `tar` reads a long name or a pax header into memory whatever its size; this stops it.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is over the limit of 1 MiB"))?);
        Ok(count)
    }
}
