//! Installing hosts, on made-up machines with made-up packages.

mod faults;
mod machine;
mod npm;
mod on_path;
mod prune;
mod python;
mod tables;
mod versions;
