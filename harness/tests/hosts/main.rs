//! Tests that drive the real CLIs.

mod flags;
mod launchers;
mod weak;

#[path = "../support/mod.rs"]
mod support;
