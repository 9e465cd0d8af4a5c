//! A bundle's evidence as directories, for the commands that read evidence.

use super::check::{Digests, differing_files, is_results};
use super::{ATTESTATION_FILE, archive};
use crate::base::error::{Error, Exit, Result};
use crate::base::text::line;
use crate::base::{digest, files};
use crate::evidence::Stored;
use crate::protocol::stored::OBSERVATIONS_FILE;
use crate::release::attestation;
use std::path::Path;

/// How much of each run is needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Results,
    Observations,
}

/// Writes below the empty directory `into`. Every file must be as the attestation says, and with a key, that is signed.
pub fn unpack(bundle: &Path, public_key: Option<&Path>, depth: Depth, into: &Path) -> Result<Vec<Stored>> {
    let key = public_key.map(attestation::public_key).transpose()?;
    let (mut digests, mut envelope, mut unwritten) = (Digests::new(), None, None);
    archive::read(bundle, |name, reader| {
        let is_observations = Path::new(name).ends_with(OBSERVATIONS_FILE);
        if name == ATTESTATION_FILE {
            reader.read_to_end(envelope.insert(Vec::new()))?;
        } else if is_results(name) || (is_observations && depth == Depth::Observations) {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes)?;
            digests.insert(name.to_owned(), digest::of_bytes(&bytes));
            unwritten = unwritten.take().or(files::plant(into.join(name), bytes).err());
        } else {
            digests.insert(name.to_owned(), digest::of_reader(reader)?);
        }
        Ok(())
    })?;
    if let Some(error) = unwritten {
        return Err(Error::unable(format!("cannot unpack {} into {}: {error}", bundle.display(), into.display())));
    }
    let Some(envelope) = envelope else {
        return Err(Error::usage(format!("{} is no bundle: it has no {ATTESTATION_FILE}", bundle.display())));
    };
    let statement = match &key {
        Some(key) => attestation::verify(&envelope, key).map(|verified| verified.statement),
        None => attestation::read_unverified(&envelope),
    };
    let problems = match statement {
        Ok(statement) => differing_files(&statement.digests(), &digests),
        Err(problem) => vec![format!("{ATTESTATION_FILE} {problem}")],
    };
    if !problems.is_empty() {
        let lines: String = problems.iter().map(|problem| format!("\n  {}", line(problem, 1500))).collect();
        return Err(Error { exit: Exit::Failed, message: format!("{} fails its check:{lines}", bundle.display()) });
    }
    let directories = digests.keys().filter(|name| is_results(name)).filter_map(|name| Path::new(name).parent());
    let stored: Vec<Stored> = directories.map(|dir| Stored { dir: into.join(dir), name: bundle.join(dir) }).collect();
    if stored.is_empty() {
        return Err(Error::usage(format!("{} holds no evidence", bundle.display())));
    }
    Ok(stored)
}
