//! Looking from outside: files, listeners, processes and output.

mod effects;
pub mod guard;
mod listeners;
mod record;

pub use effects::Observer;
pub use record::*;
