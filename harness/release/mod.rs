//! From stored runs to a release.

mod attestation;
pub mod bisect;
pub mod bundle;
pub mod gate;
pub mod starter;
