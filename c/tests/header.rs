//! The header is what cbindgen makes of the sources.

use std::path::Path;

#[test]
fn the_header_is_up_to_date() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"));
    let (mut made, header) = (Vec::new(), folder.join("include/alfven.h"));
    builder.generate().unwrap().write(&mut made);
    // A handle is shared in Rust because it has a lock inside, but calls do change it.
    let made = String::from_utf8(made)
        .unwrap()
        .replace("const alfven_simulation", "alfven_simulation");
    if std::env::var_os("ALFVEN_BLESS").is_some() {
        std::fs::write(&header, &made).unwrap();
    }
    assert!(
        std::fs::read_to_string(header).unwrap() == made,
        "renew it: ALFVEN_BLESS=1 cargo test -p alfven-c"
    );
}
