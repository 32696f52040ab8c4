//! The `alfven` command.

fn main() -> std::process::ExitCode {
    alfven_cli::main(std::env::args_os().collect()).into()
}
