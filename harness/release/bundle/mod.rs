//! Signed, reproducible archives of evidence.

mod archive;
mod check;
mod create;
mod unpack;

pub use check::{Checked, check};
pub use create::{Created, create};
pub use unpack::{Depth, unpack};

const ATTESTATION_FILE: &str = "attestation.dsse.json";
const REPORT_FILE: &str = "report.html";
const EVIDENCE_DIR: &str = "evidence";
