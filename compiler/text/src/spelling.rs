//! The one rule behind every "did you mean".

/// A longer name is no slip of the fingers, and comparing it would take long.
const LONGEST_COMPARED: usize = 100;

/// The member of `known` that `name` is most likely a misspelling of. About one letter in three
/// may differ. Case and the prefix `AC_` of the built-in names only settle a tie.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_COMPARED {
        return None;
    }
    let bare = |name: &str| name.to_lowercase().trim_start_matches("ac_").to_owned();
    let wanted = bare(name);
    let allowed = (wanted.chars().count() + 1) / 3;
    let is_comparable =
        |other: &&str| *other != name && other.len().abs_diff(name.len()) <= allowed + "AC_".len();
    known
        .into_iter()
        .filter(is_comparable)
        .map(|other| (strsim::osa_distance(&wanted, &bare(other)), other))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, other)| (distance, strsim::osa_distance(name, other), other))
        .map(|(_, other)| other)
}

/// The end of a message, `; did you mean ...?`, or nothing if no name is near.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map_or(String::new(), |near| format!("; did you mean `{near}`?"))
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn only_names_that_are_close_are_suggested() {
        let known = ["laplace", "gradient", "AC_ds", "AC_dt", "Dt", "x"];
        assert_eq!(nearest("lapalce", known), Some("laplace"));
        assert_eq!(nearest("ac_DS", known), Some("AC_ds"));
        assert_eq!(nearest("ds", known), Some("AC_ds"));
        assert_eq!(nearest("dt", known), Some("Dt"));
        assert_eq!(nearest("y", known), None);
        assert_eq!(nearest("divergence", known), None);
    }
}
