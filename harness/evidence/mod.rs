//! The stored format.

mod format;

pub use format::*;
