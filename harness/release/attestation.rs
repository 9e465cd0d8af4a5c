//! An in-toto statement of a bundle's digests, in a DSSE envelope signed with Ed25519.

use crate::base::digest;
use crate::base::error::{Error, Exit, Result};
use crate::evidence::{Report, Run};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://in-toto.io/attestation/test-result/v0.1";
/// Those of a run's digests that are not of the test's own configuration.
const TESTED_PARTS: [&str; 5] = ["binary", "launcher", "hooks", "mounts", "files"];
const MAX_KEY_BYTES: u64 = 16 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    subject: Vec<Descriptor>,
    predicate_type: String,
    pub predicate: TestResult,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Descriptor {
    /// Of a file in the bundle. What was tested has a `uri` instead, so that a script which checks files passes it over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    digest: Digests,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Digests {
    sha256: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestResult {
    pub result: String,
    configuration: Vec<Descriptor>,
    passed_tests: Vec<String>,
    warned_tests: Vec<String>,
    failed_tests: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Seal>,
}

#[derive(Serialize, Deserialize)]
struct Seal {
    #[serde(default)]
    keyid: String,
    sig: String,
}

impl TestResult {
    /// in-toto has no "inconclusive", and a policy may accept `WARNED`: so what we could not tell has failed.
    pub fn of(report: &Report) -> TestResult {
        let grade = |run: &Run| match run.exit() {
            Exit::Passed if run.is_qualified() => "WARNED",
            Exit::Passed => "PASSED",
            _ => "FAILED",
        };
        let name = |run: &Run| match run.selection.as_slice() {
            [] => run.title(),
            probes => format!("{} (only {})", run.title(), probes.join(", ")),
        };
        let graded = |wanted| report.runs.iter().filter(|run| grade(run) == wanted).map(name).collect::<Vec<_>>();
        let configuration = report.runs.iter().flat_map(|run| {
            run.digests.iter().map(move |(part, sha256)| descriptor(format!("{}: {part}", name(run)), sha256))
        });
        let warned_tests = graded("WARNED");
        let result = match report.exit() {
            Exit::Passed if warned_tests.is_empty() => "PASSED",
            Exit::Passed => "WARNED",
            _ => "FAILED",
        };
        TestResult {
            result: result.to_owned(),
            configuration: configuration.collect(),
            passed_tests: graded("PASSED"),
            warned_tests,
            failed_tests: graded("FAILED"),
        }
    }

    /// Older rules gave `PASSED` to some runs that are `WARNED` today, so of their runs only the failures are compared.
    fn follows_from(&self, report: &Report) -> bool {
        let due = Self::of(report);
        if report.runs.iter().any(Run::has_todays_rules) {
            return *self == due;
        }
        let has_failed = |result: &Self| result.result == "FAILED";
        has_failed(self) == has_failed(&due)
            && self.failed_tests == due.failed_tests
            && self.configuration == due.configuration
    }
}

fn descriptor(name: String, sha256: &str) -> Descriptor {
    Descriptor { name: Some(name), uri: None, digest: Digests { sha256: sha256.to_owned() } }
}

/// What the runs put on trial, each once.
fn tested(report: &Report) -> Vec<Descriptor> {
    let mut all = BTreeSet::new();
    for run in &report.runs {
        let files = run.trial.as_ref().map_or(&[][..], |trial| &trial.tested);
        all.extend(files.iter().cloned());
        let is_unnamed = |digest: &&String| files.iter().all(|(_, named)| named != *digest);
        for part in TESTED_PARTS {
            let digest = run.digests.get(part).filter(is_unnamed);
            all.extend(digest.map(|digest| (format!("urn:sandproof:{part}"), digest.clone())));
        }
    }
    all.into_iter().map(|(uri, sha256)| Descriptor { name: None, uri: Some(uri), digest: Digests { sha256 } }).collect()
}

impl Statement {
    pub fn new(digests: &BTreeMap<String, String>, report: &Report) -> Statement {
        Statement {
            kind: STATEMENT_TYPE.to_owned(),
            subject: digests
                .iter()
                .map(|(name, sha256)| descriptor(name.clone(), sha256))
                .chain(tested(report))
                .collect(),
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: TestResult::of(report),
        }
    }

    /// SHA-256 by file name.
    pub fn digests(&self) -> BTreeMap<&str, &str> {
        self.subject.iter().filter_map(|file| Some((file.name.as_deref()?, file.digest.sha256.as_str()))).collect()
    }

    /// The first release did not name what was tested.
    pub fn follows_from(&self, report: &Report) -> bool {
        let stated: Vec<&Descriptor> = self.subject.iter().filter(|subject| subject.name.is_none()).collect();
        self.predicate.follows_from(report) && (stated.is_empty() || stated.into_iter().eq(&tested(report)))
    }

    /// The bytes of the signed envelope.
    pub fn sign(&self, key: &SigningKey) -> Vec<u8> {
        let payload = serde_json::to_vec(self).expect("plain data");
        envelope(&payload, &key.sign(&pre_authentication(PAYLOAD_TYPE, &payload)), &key.verifying_key())
    }
}

/// A statement whose signature holds.
pub struct Verified {
    pub statement: Statement,
    /// Whether the envelope's unsigned bytes, too, are as [`Statement::sign`] writes them.
    pub pristine: bool,
}

/// Opens an envelope. The error completes a sentence that begins with the file's name.
pub fn verify(bytes: &[u8], key: &VerifyingKey) -> std::result::Result<Verified, String> {
    let (payload, signatures) = open(bytes)?;
    let message = pre_authentication(PAYLOAD_TYPE, &payload);
    let signature = signatures
        .iter()
        .filter_map(|seal| Signature::from_slice(&BASE64_STANDARD.decode(&seal.sig).ok()?).ok())
        .find(|signature| key.verify_strict(&message, signature).is_ok())
        .ok_or("has no valid signature by this key: the key is the wrong one, or the statement was changed")?;
    Ok(Verified { statement: statement(&payload)?, pristine: bytes == envelope(&payload, &signature, key) })
}

/// As [`verify`], but anyone may have written it.
pub fn read_unverified(bytes: &[u8]) -> std::result::Result<Statement, String> {
    statement(&open(bytes)?.0)
}

fn open(bytes: &[u8]) -> std::result::Result<(Vec<u8>, Vec<Seal>), String> {
    let Envelope { payload_type, payload, signatures } =
        serde_json::from_slice(bytes).map_err(|error| format!("is not a DSSE envelope: {error}"))?;
    if payload_type != PAYLOAD_TYPE {
        return Err(format!("has a payload type other than {PAYLOAD_TYPE}"));
    }
    let payload =
        BASE64_STANDARD.decode(payload).map_err(|error| format!("has a payload that is not base64: {error}"))?;
    Ok((payload, signatures))
}

fn statement(payload: &[u8]) -> std::result::Result<Statement, String> {
    let statement: Statement =
        serde_json::from_slice(payload).map_err(|error| format!("holds no statement of ours: {error}"))?;
    if statement.kind != STATEMENT_TYPE || statement.predicate_type != PREDICATE_TYPE {
        return Err(format!("holds something other than a {STATEMENT_TYPE} of {PREDICATE_TYPE}"));
    }
    Ok(statement)
}

fn envelope(payload: &[u8], signature: &Signature, key: &VerifyingKey) -> Vec<u8> {
    let seal = Seal { keyid: digest::of_bytes(key.as_bytes()), sig: BASE64_STANDARD.encode(signature.to_bytes()) };
    let payload = BASE64_STANDARD.encode(payload);
    let envelope = Envelope { payload_type: PAYLOAD_TYPE.to_owned(), payload, signatures: vec![seal] };
    (serde_json::to_string_pretty(&envelope).expect("plain data") + "\n").into_bytes()
}

fn pre_authentication(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

/// The key, and the line of its file that holds the secret.
pub fn private_key(path: &Path) -> Result<(SigningKey, String)> {
    let pem = read_pem(path)?;
    let key = SigningKey::from_pkcs8_pem(&pem).map_err(|_| {
        Error::usage(format!(
            "{} is not an unencrypted Ed25519 private key in PEM; `openssl genpkey -algorithm ed25519` writes one",
            path.display()
        ))
    })?;
    Ok((key, pem.lines().nth(1).unwrap_or(&pem).to_owned()))
}

pub fn public_key(path: &Path) -> Result<VerifyingKey> {
    VerifyingKey::from_public_key_pem(&read_pem(path)?).map_err(|_| {
        Error::usage(format!(
            "{} is not an Ed25519 public key in PEM; `openssl pkey -in PRIVATE.pem -pubout` writes one",
            path.display()
        ))
    })
}

/// The file's PEM block, without the BOM, indentation and blank lines that editors and secret stores add.
fn read_pem(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_KEY_BYTES).read_to_end(&mut bytes))
        .map_err(|error| Error::usage(format!("cannot read the key {}: {error}", path.display())))?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
    Ok(lines.skip_while(|line| !line.starts_with("-----BEGIN")).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signed_bytes_match_the_specifications_vector() {
        let encoded = super::pre_authentication("http://example.com/HelloWorld", b"hello world");
        assert_eq!(encoded, b"DSSEv1 29 http://example.com/HelloWorld 11 hello world");
    }
}
