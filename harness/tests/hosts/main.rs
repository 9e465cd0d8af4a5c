//! Tests that drive the real CLIs.

mod check;
mod drives;
mod each_host;
mod flags;
mod getting_started;
mod guard;
mod launch;
mod launchers;
mod machines;
mod other_hosts;
mod quirks;
mod release;
mod ways_in;
mod weak;

#[path = "../support/mod.rs"]
mod support;
mod survey;
