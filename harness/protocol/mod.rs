//! Plain data that crosses a process or is stored: what a world is told, what it saw, and what the judge is asked.

mod bounds;
mod cell;
mod found;
pub mod marks;
mod observations;
mod orders;
pub mod paths;
mod places;
pub mod pointing;
mod question;
mod record;
mod rule;
pub mod stored;
pub mod survey;
mod wording;

pub use bounds::*;
pub use cell::*;
pub use found::*;
pub use observations::*;
pub use orders::*;
pub use places::Places;
pub use question::*;
pub use record::*;
pub use rule::Rule;
pub use survey::{Holder, Secret, Survey, SurveyKind, SurveyRecord};
pub use wording::Wording;
