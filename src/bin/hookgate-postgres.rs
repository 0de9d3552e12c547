fn main() -> std::process::ExitCode {
    hookgate::run_postgres()
}
