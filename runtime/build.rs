//! Stops a build for an unsupported system with one message, where the compiler would give dozens.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_none() {
        println!(
            "cargo::error=Alfven runs on Linux and macOS. On Windows, build and run it inside WSL."
        );
    }
}
