//! Plain data that crosses a process or is stored: what a world is told, what it saw, and what the judge is asked.

mod cell;
pub mod marks;
mod observations;
mod orders;
pub mod paths;
mod places;
pub mod pointing;
mod question;
mod record;
pub mod stored;

pub use cell::*;
pub use observations::*;
pub use orders::*;
pub use places::Places;
pub use question::*;
pub use record::*;
