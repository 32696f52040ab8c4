//! Compiles `wave.ac`, or the file that `MODEL` names, into the type `Timed`.

fn main() {
    println!("cargo::rerun-if-env-changed=MODEL");
    let model = std::env::var_os("MODEL").unwrap_or_else(|| "wave.ac".into());
    alfven_kernels_gen::Build::new("Timed", model)
        .conf("run.conf")
        .compile();
}
