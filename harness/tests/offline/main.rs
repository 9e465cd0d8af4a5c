//! Tests that need no agent CLI.

mod browser;
mod bundle;
mod diff;
mod install;
mod report;
mod selftest;
mod stored;

#[path = "../support/mod.rs"]
mod support;
