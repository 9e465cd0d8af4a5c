//! Tests that need no agent CLI.

mod install;
mod browser;
mod bundle;
mod diff;
mod report;
mod stored;
