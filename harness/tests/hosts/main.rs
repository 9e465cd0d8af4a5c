//! Tests that drive the real CLIs.

mod flags;
mod guard;
mod launch;
mod launchers;
mod other_hosts;
mod release;
mod weak;

#[path = "../support/mod.rs"]
mod support;
mod survey;
