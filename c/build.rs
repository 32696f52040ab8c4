//! Gives the library the name under which it is installed.

fn main() {
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-install_name,@rpath/libalfven.dylib",
        _ => "-soname,libalfven.so",
    };
    println!("cargo::rustc-link-arg-cdylib=-Wl,{flag}");
    println!("cargo::rerun-if-changed=build.rs");
}
