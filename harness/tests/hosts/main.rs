//! Tests that drive the real CLIs.

#[path = "../support/mod.rs"]
mod support;
