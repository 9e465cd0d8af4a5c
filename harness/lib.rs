//! Proves what a coding-agent CLI's sandbox flags really hold.
//!
//! The public API is [`live`], which turns a folder of scenarios into a test target. The other modules serve the
//! `sandproof` command and its tests, and may change in any release.

#![deny(unsafe_code)]
// `eprintln!` panics when the reader has left.
#![deny(clippy::print_stderr)]

pub mod live;

#[path = "../probes/actions/mod.rs"]
mod actions;
#[doc(hidden)]
pub mod base;
#[doc(hidden)]
pub mod catalog;
#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod entry;
#[doc(hidden)]
pub mod evidence;
#[doc(hidden)]
pub mod install;
#[doc(hidden)]
pub mod judge;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod release;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod run;
#[doc(hidden)]
pub mod world;
