//! Tests that need no agent CLI.
