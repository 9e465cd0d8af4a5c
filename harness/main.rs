fn main() -> std::process::ExitCode {
    sandproof::entry::inner_part().unwrap_or_else(sandproof::cli::main)
}
