//! Damaged copies of the fuzzer's seed models must give diagnostics, never a panic.

use alfven_frontend::{Input, Options, compile};

const SEEDS: [&str; 2] = [
    include_str!("../../../../../fuzz/seeds/current.ac"),
    include_str!("../../../../../fuzz/seeds/v2.ac"),
];
const SPLINTERS: [&str; 16] = [
    "(",
    ")",
    "{",
    "}",
    "[",
    ",",
    "\"",
    "/*",
    "\\",
    "\n#",
    "##",
    "\n#if ",
    "\n#endif\n",
    "\u{e9}",
    "1e",
    "99999999999999999999",
];

fn mutate(seed: &str, rng: &mut fastrand::Rng) -> String {
    let mut pieces: Vec<&str> = seed
        .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    for _ in 0..rng.usize(1..4) {
        let (at, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        match rng.u8(..4) {
            0 => pieces[at] = "",
            1 => pieces.swap(at, other),
            2 => pieces.insert(at, pieces[other]),
            _ => pieces.insert(at, SPLINTERS[rng.usize(..SPLINTERS.len())]),
        }
    }
    pieces.concat()
}

fn outcome(text: &str) -> Result<(), String> {
    compile(&Input::text(text), &Options::default())
        .map(drop)
        .map_err(|report| report.to_string())
}

#[test]
fn damaged_models_are_compiled_or_refused_with_an_error() {
    let mut rng = fastrand::Rng::with_seed(1942);
    for seed in SEEDS {
        assert_eq!(outcome(seed), Ok(()));
        for _ in 0..150 {
            let text = mutate(seed, &mut rng);
            let outcome = std::panic::catch_unwind(|| outcome(&text))
                .unwrap_or_else(|_| panic!("on:\n{text}"));
            assert!(
                outcome
                    .err()
                    .is_none_or(|report| report.contains("error: ")),
                "{text}"
            );
        }
    }
}
