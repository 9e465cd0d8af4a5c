//! Tests that drive the real CLIs.

mod flags;
mod guard;
mod launchers;
mod release;
mod weak;

#[path = "../support/mod.rs"]
mod support;
