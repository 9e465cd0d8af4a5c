//! Tests that need no agent CLI.

mod browser;
mod bundle;
mod diff;
mod install;
mod report;
mod stored;

#[path = "../support/mod.rs"]
mod support;
