//! Looking from outside: files, listeners and hooks.

mod aftermath;
mod changes;
mod directories;
mod effects;
pub mod guard;
mod listeners;
mod marks;
mod observer;
pub mod recorders;
mod start;
mod survey;

pub use aftermath::ORPHANS_GRACE;
pub use observer::Observer;
pub use start::{Start, working_directory};
