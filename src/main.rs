fn main() -> std::process::ExitCode {
    sandlot::main()
}
