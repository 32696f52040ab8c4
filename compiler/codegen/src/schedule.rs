//! The spelling of `--schedule`, which all back ends share. Each has its own settings for a march.

use std::str::FromStr;

/// The choices within a back end's march schedule.
pub trait MarchSettings: Default {
    /// Takes `name=value`, unless there is no such setting or value.
    fn set(&mut self, name: &str, value: &str) -> Option<()>;

    /// Ends the sentence "... is no setting of the march schedule".
    fn advice() -> String;
}

/// How the vertices of a box are shared among threads. It changes no bit of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Schedule<March> {
    /// The plainest way, which serves any routine.
    Direct,
    /// Tiles that move along z.
    March(March),
}

impl<March: MarchSettings> FromStr for Schedule<March> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "direct" {
            return Ok(Schedule::Direct);
        }
        let settings = text.strip_prefix("march:").ok_or_else(|| {
            format!("`{text}` is no schedule: use `direct`, `march` or `march:SETTING=VALUE,...`")
        })?;
        let mut march = March::default();
        for setting in settings.split_terminator(',') {
            let taken = (setting.split_once('=')).and_then(|(name, value)| march.set(name, value));
            taken.ok_or_else(|| {
                let advice = March::advice();
                format!("`{setting}` is no setting of the march schedule{advice}")
            })?;
        }
        Ok(Schedule::March(march))
    }
}

/// What the user asks of the choice of schedules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Preference<March> {
    /// The back end chooses.
    #[default]
    Tuned,
    /// It chooses a march, for each routine that can march.
    March,
    /// The fastest of these. A routine that none of them serves runs direct.
    Among(Vec<Schedule<March>>),
}

impl<March: MarchSettings> FromStr for Preference<March> {
    type Err = String;

    /// `tuned`, `march`, or schedules with spaces between them.
    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.trim() {
            "" | "tuned" | "auto" => Preference::Tuned,
            "march" => Preference::March,
            list => Preference::Among(
                list.split_whitespace()
                    .map(str::parse)
                    .collect::<Result<_, _>>()?,
            ),
        })
    }
}
