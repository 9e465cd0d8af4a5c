fn main() -> std::process::ExitCode {
    sandproof::live::folder(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios"))
}
