//! Proves what a coding-agent CLI's sandbox flags really hold.

#![deny(unsafe_code)]

pub mod cli;
pub mod digest;
pub mod error;
pub mod evidence;
pub mod install;
pub mod release;
pub mod report;
pub mod text;
