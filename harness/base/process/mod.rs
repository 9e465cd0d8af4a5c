//! Starting, watching and ending processes.

pub mod capture;
pub mod table;
