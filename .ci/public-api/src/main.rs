//! Prints the public items in the given files of rustdoc's JSON, one on each line.

/// What is no promise: that a type lacks a trait, the traits that stable Rust cannot name, and the hidden
/// model of the command.
const LEFT_OUT: [&str; 5] = [
    " !core::",
    "::Freeze ",
    "::UnsafeUnpin ",
    "::StructuralPartialEq ",
    "::Dynamic",
];

fn main() -> Result<(), public_api::Error> {
    for file in std::env::args().skip(1) {
        let builder = public_api::Builder::from_rustdoc_json(file);
        for item in builder.omit_blanket_impls(true).build()?.items() {
            let line = item.to_string();
            // The traits that seal others are private, and may move.
            let parts = line
                .split(" + ")
                .filter(|part| !part.contains("::sealed::"));
            if !LEFT_OUT.iter().any(|words| line.contains(words)) {
                println!("{}", Vec::from_iter(parts).join(" + "));
            }
        }
    }
    Ok(())
}
