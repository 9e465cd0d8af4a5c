//! Host versions and their cache.

mod package;

pub use package::Package;
