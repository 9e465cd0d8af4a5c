//! Packing and signing.

use super::archive::{Limits, Writer};
use super::{ATTESTATION_FILE, EVIDENCE_DIR, REPORT_FILE};
use crate::base::digest;
use crate::base::error::{Error, Exit, Result};
use crate::base::text::line;
use crate::evidence::load::{find_all, observations, read_results};
use crate::evidence::store::is_inside;
use crate::evidence::{RESULTS_FILE, Report, Results, parse};
use crate::release::attestation::{self, Statement};
use crate::release::audit::{Audit, audit};
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// What [`create`] wrote.
#[derive(Debug)]
pub struct Created {
    /// The number of signed files.
    pub files: usize,
    /// The signed result: `PASSED`, `WARNED` or `FAILED`.
    pub result: String,
    pub report: Report,
}

/// An evidence directory, and the very bytes that its results were parsed from.
struct Source {
    dir: PathBuf,
    json: Vec<u8>,
    results: Results,
}

/// Writes the bundle of `dirs` to the new file `out`. The same evidence and key give the same bytes.
/// `page` writes the HTML report that goes with it.
pub fn create(
    dirs: &[PathBuf],
    private_key: &Path,
    out: &Path,
    page: impl Fn(&Report) -> Result<Vec<u8>>,
) -> Result<Created> {
    let exists =
        || Error::usage(format!("{} already exists, and is never overwritten; give --out a new file", out.display()));
    let cannot_write = |error: io::Error| Error::unable(format!("cannot write {}: {error}", out.display()));
    if out.symlink_metadata().is_ok() {
        return Err(exists());
    }
    let (key, secret) = attestation::private_key(private_key)?;
    let secret = regex::bytes::Regex::new(&regex::escape(&secret)).expect("a short literal");
    let sources = sources(dirs)?;

    let parent = out.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(cannot_write)?;
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(parent);
    let mut writer = Writer::new(draft.map_err(cannot_write)?);
    let (mut digests, mut limits) = (BTreeMap::new(), Limits::default());
    let mut pack = |name: String, bytes: &[u8], origin: &Path| {
        if secret.is_match(bytes) {
            return Err(Error::usage(format!(
                "{} holds the signing key; move it out of the evidence",
                origin.display()
            )));
        }
        writer.add(&name, bytes).map_err(cannot_write)?;
        digests.insert(name, digest::of_bytes(bytes));
        Ok(())
    };

    // Directories get numbers, since their own names may say who or where the signer is.
    let (several, width) = (sources.len() > 1, sources.len().to_string().len());
    let mut packed = Vec::new();
    for (number, Source { dir, json, results }) in (1..).zip(sources) {
        let prefix = if several { format!("{EVIDENCE_DIR}/{number:0width$}") } else { EVIDENCE_DIR.to_owned() };
        limits.admit(RESULTS_FILE, json.len() as u64)?;
        pack(format!("{prefix}/{RESULTS_FILE}"), &json, &dir.join(RESULTS_FILE))?;
        for (relative, size) in run_files(&dir, &results)? {
            let (name, path) = (format!("{prefix}/{relative}"), dir.join(&relative));
            limits.admit(&name, size)?;
            pack(name, &fs::read(&path).map_err(|error| cannot_read(&path, &error))?, &path)?;
        }
        check_verdicts(&dir, &results)?;
        packed.push((PathBuf::from(prefix), results));
    }
    let report = Report::new(packed);
    let page = page(&report)?;
    limits.admit(REPORT_FILE, page.len() as u64)?;
    pack(REPORT_FILE.to_owned(), &page, Path::new(REPORT_FILE))?;

    let statement = Statement::new(&digests, &report);
    let envelope = statement.sign(&key);
    limits.admit(ATTESTATION_FILE, envelope.len() as u64)?;
    let draft = writer.add(ATTESTATION_FILE, &envelope).and_then(|()| writer.finish()).map_err(cannot_write)?;
    draft.as_file().sync_data().map_err(cannot_write)?;
    draft.persist_noclobber(out).map_err(|failure| match failure.error.kind() {
        ErrorKind::AlreadyExists => exists(),
        _ => cannot_write(failure.error),
    })?;
    Ok(Created { files: digests.len(), result: statement.predicate.result, report })
}

/// Nobody should sign verdicts that do not follow from what was observed.
fn check_verdicts(dir: &Path, results: &Results) -> Result<()> {
    let mut lines = String::new();
    for run in &results.runs {
        if let Some(Audit::Judged(differences)) = observations(dir, run)?.map(|json| audit(run, &json)) {
            lines.extend(
                differences
                    .iter()
                    .map(|difference| format!("\n  {}", line(&format!("{}, {}", run.title(), difference.text), 1500))),
            );
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    Err(Error { exit: Exit::Failed, message: format!("{} was altered, so nothing was signed:{lines}", dir.display()) })
}

/// In an order that depends on their content alone.
fn sources(dirs: &[PathBuf]) -> Result<Vec<Source>> {
    let read = |dir: PathBuf| {
        let path = dir.join(RESULTS_FILE);
        if path.is_symlink() {
            return Err(not_regular(&path));
        }
        let json = read_results(&path)?;
        Ok(Source { results: parse::whole(&json, &path)?, json, dir })
    };
    let mut sources = find_all(dirs)?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    sources.sort_by(|left, right| left.json.cmp(&right.json));
    Ok(sources)
}

/// The files of the runs that `results` lists, with their sizes. Whatever else lies in `dir` is not evidence.
fn run_files(dir: &Path, results: &Results) -> Result<BTreeMap<String, u64>> {
    let mut waiting = Vec::new();
    for run in results.runs.iter().filter(|run| !run.directory.is_empty()) {
        if !is_inside(&run.directory) {
            let file = dir.join(RESULTS_FILE);
            return Err(Error::usage(format!("{}: the directory `{}` leads outside", file.display(), run.directory)));
        }
        let relative: PathBuf = Path::new(&run.directory).components().collect();
        let mut steps = relative.ancestors().filter(|step| *step != Path::new("")).map(|step| dir.join(step));
        if let Some(link) = steps.find(|step| step.is_symlink()) {
            return Err(not_regular(&link));
        }
        // Results may be kept without their runs' files.
        if dir.join(&relative).try_exists().map_err(|error| cannot_read(&dir.join(&relative), &error))? {
            waiting.push(relative);
        }
    }
    let mut files = BTreeMap::new();
    while let Some(relative) = waiting.pop() {
        let path = dir.join(&relative);
        let metadata = path.symlink_metadata().map_err(|error| cannot_read(&path, &error))?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&path).map_err(|error| cannot_read(&path, &error))? {
                waiting.push(relative.join(entry.map_err(|error| cannot_read(&path, &error))?.file_name()));
            }
        } else if metadata.is_file() {
            let name =
                relative.to_str().ok_or_else(|| cannot_read(&path, &io::Error::other("its name is not UTF-8")))?;
            files.insert(name.to_owned(), metadata.len());
        } else {
            return Err(not_regular(&path));
        }
    }
    files.remove(RESULTS_FILE);
    Ok(files)
}

fn not_regular(path: &Path) -> Error {
    Error::usage(format!("{} is a link or a special file; a bundle holds regular files only", path.display()))
}

fn cannot_read(path: &Path, error: &io::Error) -> Error {
    Error::usage(format!("cannot read {}: {error}", path.display()))
}
