//! Checking a bundle: the signature, every file, and the verdicts. Nothing is written.

use super::{ATTESTATION_FILE, EVIDENCE_DIR, archive};
use crate::base::digest;
use crate::base::error::{Error, Exit, Result};
use crate::base::text::line;
use crate::evidence::{RESULTS_FILE, Report, Results, Run, parse};
use crate::protocol::stored::OBSERVATIONS_FILE;
use crate::release::attestation::{self, Verified};
use crate::release::audit::{Audit, audit};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

/// A bundle that passed its check.
#[derive(Debug)]
pub struct Checked {
    /// The number of signed files.
    pub files: usize,
    /// The signed result: `PASSED`, `WARNED` or `FAILED`.
    pub result: String,
    pub report: Report,
    /// The runs that were bundled without raw observations, and so could not be judged again.
    pub not_rejudged: Vec<String>,
    /// The runs that older rules judged, whose judge is not kept.
    pub older: Vec<String>,
}

/// SHA-256 by file name.
pub(super) type Digests = BTreeMap<String, String>;

/// Checks `bundle`. The error of one that fails has exit 1 and a line for each offending file or cell.
pub fn check(bundle: &Path, public_key: &Path) -> Result<Checked> {
    let key = attestation::public_key(public_key)?;
    let fail = |problems: Vec<String>| {
        let lines: String = problems.iter().map(|problem| format!("\n  {}", line(problem, 1500))).collect();
        Error {
            exit: Exit::Failed,
            message: format!("{} fails its check against {}:{lines}", bundle.display(), public_key.display()),
        }
    };

    // Until the signature holds, files are only hashed.
    let (mut digests, mut envelope) = (Digests::new(), None);
    archive::read(bundle, |name, reader| {
        if name == ATTESTATION_FILE {
            reader.read_to_end(envelope.insert(Vec::new()))?;
        } else {
            digests.insert(name.to_owned(), digest::of_reader(reader)?);
        }
        Ok(())
    })?;
    let verified = envelope.ok_or("was removed".to_owned()).and_then(|bytes| attestation::verify(&bytes, &key));
    let Verified { statement, pristine } =
        verified.map_err(|problem| fail(vec![format!("{ATTESTATION_FILE} {problem}")]))?;
    let mut problems = differing_files(&statement.digests(), &digests);
    if !problems.is_empty() {
        return Err(fail(problems));
    }
    if !pristine {
        problems.push(format!("{ATTESTATION_FILE} was changed, though its signature holds"));
    }

    let sources = read_results(bundle, &digests)?;
    let (mut not_rejudged, mut older) = (Vec::new(), Vec::new());
    let mut to_judge: HashMap<String, Vec<&Run>> = HashMap::new();
    for (dir, run) in sources.iter().flat_map(|(dir, results)| results.runs.iter().map(move |run| (dir, run))) {
        let path: PathBuf = dir.join(&run.directory).join(OBSERVATIONS_FILE).components().collect();
        match path.to_str().filter(|name| digests.contains_key(*name)) {
            Some(name) => to_judge.entry(name.to_owned()).or_default().push(run),
            None if !run.has_todays_rules() => older.push(run.title()),
            None => not_rejudged.push(run.title()),
        }
    }
    read_again(
        bundle,
        &digests,
        |name| to_judge.contains_key(name),
        |name, bytes| {
            for run in &to_judge[name] {
                match audit(run, &bytes) {
                    Audit::OlderRules => older.push(run.title()),
                    Audit::Judged(differences) => {
                        problems.extend(
                            differences.iter().map(|difference| format!("{}, {}", run.title(), difference.text)),
                        );
                    }
                }
            }
        },
    )?;

    let report = Report::new(sources);
    if !statement.follows_from(&report) {
        problems.push(format!("{ATTESTATION_FILE} states another result than the evidence gives"));
    }
    if !problems.is_empty() {
        return Err(fail(problems));
    }
    Ok(Checked { files: digests.len(), result: statement.predicate.result, report, not_rejudged, older })
}

pub(super) fn differing_files(signed: &BTreeMap<&str, &str>, found: &Digests) -> Vec<String> {
    let changed_or_removed = signed.iter().filter_map(|(name, digest)| match found.get(*name) {
        Some(actual) => (actual != digest).then(|| format!("{name} was changed")),
        None => Some(format!("{name} was removed")),
    });
    let added = found.keys().filter(|name| !signed.contains_key(name.as_str())).map(|name| format!("{name} was added"));
    changed_or_removed.chain(added).collect()
}

/// A file of that name among a run's own files is not one.
pub(super) fn is_results(name: &str) -> bool {
    match name.split('/').collect::<Vec<_>>()[..] {
        [EVIDENCE_DIR, RESULTS_FILE] => true,
        [EVIDENCE_DIR, number, RESULTS_FILE] => number.bytes().all(|byte| byte.is_ascii_digit()),
        _ => false,
    }
}

/// The bundle's evidence directories, in order of name.
fn read_results(bundle: &Path, digests: &Digests) -> Result<Vec<(PathBuf, Results)>> {
    let mut parsed = BTreeMap::new();
    read_again(bundle, digests, is_results, |name, bytes| {
        parsed.insert(
            Path::new(name).with_file_name("").components().collect(),
            parse::whole(&bytes, &bundle.join(name)),
        );
    })?;
    parsed.into_iter().map(|(dir, results)| Ok((dir, results?))).collect()
}

/// Hands over the wanted files one at a time, and only with the content that the first reading hashed.
fn read_again(
    bundle: &Path,
    digests: &Digests,
    wanted: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&str, Vec<u8>),
) -> Result<()> {
    let mut unseen = digests.keys().filter(|name| wanted(name)).count();
    if unseen == 0 {
        return Ok(());
    }
    archive::read(bundle, |name, reader| {
        if wanted(name) {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes)?;
            if digests.get(name) == Some(&digest::of_bytes(&bytes)) {
                unseen -= 1;
                visit(name, bytes);
            }
        }
        Ok(())
    })?;
    if unseen == 0 { Ok(()) } else { Err(Error::unable(format!("{} changed while it was checked", bundle.display()))) }
}
