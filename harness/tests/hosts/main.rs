//! Tests that drive the real CLIs.

mod launchers;

#[path = "../support/mod.rs"]
mod support;
