//! Looking from outside: files, listeners and hooks.

mod directories;
mod effects;
pub mod guard;
mod listeners;
pub mod recorders;

pub use effects::Observer;
