//! From stored runs to a release.

mod attestation;
mod audit;
pub mod bisect;
pub mod bundle;
pub mod gate;
pub mod starter;
