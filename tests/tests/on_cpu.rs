//! The checks of the GPU suite, on the CPU.

fn main() -> std::process::ExitCode {
    alfven_tests::checks::main(alfven::Device::Cpu)
}
