//! Every check that needs a GPU, in one program that needs no other file.

fn main() -> std::process::ExitCode {
    // With the times of an earlier run in the cache, the checks of tuning would see no trial.
    let cache = tempfile::tempdir().expect("a temporary folder can be made");
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("ALFVEN_CACHE_DIR", cache.path()) };
    alfven_tests::checks::main(alfven::Device::Cuda)
}
