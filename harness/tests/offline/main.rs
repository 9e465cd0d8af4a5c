//! Tests that need no agent CLI.

mod install;
