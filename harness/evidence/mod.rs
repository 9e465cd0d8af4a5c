//! The stored format, and how it is written and read.

pub mod change;
pub mod diff;
mod format;
pub(crate) mod load;
pub(crate) mod parse;
mod report;
mod steady;
pub(crate) mod store;

pub use crate::protocol::stored::RESULTS_FILE;
pub use crate::protocol::{Cell, FORMAT, GapNote};
pub use format::*;
pub use load::{MAX_RESULTS_BYTES, Stored, find, load};
pub use report::{Report, unfinished};
pub use steady::steady;
pub use store::Store;

/// The day against which a gap's expiry is measured, in UTC so that every machine agrees.
pub fn today() -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}
