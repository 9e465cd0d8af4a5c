//! The ways in which a machine differs from the usual one, and the words for them. `doctor` and the errors share these.

mod landlock;
mod loader;
mod mounts;
mod system;

pub use landlock::Landlock;
pub use loader::{loader_of, why_unstartable};
pub use mounts::mounts_below;
pub use system::System;
