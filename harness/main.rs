fn main() -> std::process::ExitCode {
    sandproof::cli::main()
}
