//! Tests that drive the real CLIs.
