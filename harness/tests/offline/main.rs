//! Tests that need no agent CLI.

mod broken_cli;
mod browser;
mod bundle;
mod check;
mod ci;
mod commands;
mod committed;
mod containment;
mod diff;
mod drives;
mod files;
mod forks;
mod gate;
mod guard;
mod init;
mod install;
mod launch;
mod layers;
mod layouts;
mod machines;
mod mishaps;
mod older;
mod page;
mod privacy;
mod proofs;
mod properties;
mod report;
mod selftest;
mod stored;
mod summary;
mod survey;
mod unasked;

#[path = "../support/mod.rs"]
mod support;
