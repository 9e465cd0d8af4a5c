//! Evidence for people and for CI services: a file per output format.

mod about;
mod answers;
pub mod brief;
mod drives;
pub mod hosts;
pub mod html;
pub mod junit;
pub mod markdown;
mod matrix;
pub mod narrow;
pub mod story;
pub(crate) mod summary;
pub mod table;
pub mod text;

use crate::evidence::Report;
use std::io::IsTerminal;

/// Whether standard output takes colour: a terminal, and no `NO_COLOR`.
pub fn colour_wanted() -> bool {
    std::io::stdout().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
