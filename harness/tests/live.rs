//! The recommended scenarios, on the real CLIs.

fn main() -> std::process::ExitCode {
    sandproof::live::recommended()
}
