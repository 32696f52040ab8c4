//! Every check that needs a GPU, in one program that needs no other file.

fn main() -> std::process::ExitCode {
    alfven_tests::checks::main(alfven::Device::Cuda)
}
