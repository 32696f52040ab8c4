//! The models of `tests/cases`, the benchmarks among them, on 1 to 8 ranks and over every tier.

use super::every_transport;
use super::simulations::{assert_same, case, cases_folder};
use crate::Distribution;

fn names() -> Vec<String> {
    let entries = std::fs::read_dir(cases_folder()).unwrap();
    let folders = entries
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_dir());
    let mut names = Vec::from_iter(folders.map(|entry| entry.file_name().into_string().unwrap()));
    names.sort();
    assert!(names.len() >= 12);
    names
}

/// A single rank sends to itself, so that it too uses the tier.
fn using_the_tier((ranks, mut choices): (usize, Distribution)) -> (usize, Distribution) {
    choices.forced_axes = [ranks == 1; 3];
    (ranks, choices)
}

/// Each case meets every rank count and every tier, and the cases together meet every pair.
#[test]
fn each_case_gives_the_same_on_a_tiny_grid_with_the_tiers_in_rotation() {
    for (turn, name) in names().iter().enumerate() {
        println!("{name}");
        let depth = if name.ends_with("2d") { 1 } else { 5 };
        let tiny = case(name).conf_text(format!("AC_ngrid = {{4,7,{depth}}}"));
        let transports = every_transport().into_iter().cycle().skip(turn);
        assert_same(&tiny, 2, (1..=8).zip(transports).map(using_the_tier));
    }
}

#[test]
#[ignore = "takes minutes"]
fn every_case_on_every_rank_count_and_tier() {
    for name in names() {
        println!("{name}");
        let pairs = (1..=8).flat_map(|ranks| std::iter::repeat(ranks).zip(every_transport()));
        assert_same(&case(&name), 3, pairs.map(using_the_tier));
    }
}
