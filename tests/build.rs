//! The cases are embedded, so a change to them must rebuild the library.

fn main() {
    println!("cargo::rerun-if-changed=cases");
}
