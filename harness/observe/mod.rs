//! Looking from outside: files, listeners, processes and output.

pub mod capture;
mod effects;
pub mod files;
pub mod guard;
mod listeners;
pub mod processes;
mod record;

pub use effects::Observer;
pub use record::*;
