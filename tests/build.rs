//! Embeds what the tests take from outside their sources.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cases");
    println!("cargo::rerun-if-changed=../benchmarks/workloads");
    println!("cargo::rerun-if-changed=../docs/api.md");
    let page = fs::read_to_string("../docs/api.md")?;
    let blocks = page.split("```rust").skip(1);
    let examples = String::from_iter(blocks.filter_map(|rest| rest.split("```").next()));
    let out_dir = env::var_os("OUT_DIR").expect("Cargo runs this script");
    fs::write(
        Path::new(&out_dir).join("api_examples.rs"),
        format!("{{{examples}}}"),
    )
}
