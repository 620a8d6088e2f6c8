//! Columns that may never be features, known by their names.

/// Why a column is forbidden.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forbidden {
    /// It tells rows or groups apart, so a model could learn them by heart.
    Identity,
    /// It is known only from the truth or from the future.
    Leak,
}

const IDENTITIES: [&str; 7] = ["row", "index", "source", "group", "sequence", "frame", "fold"];
const IDENTITY_WORDS: [&str; 9] = ["id", "ids", "uuid", "rownames", "unnamed", "timestamp", "role", "scene", "sha256"];
const LEAKS: [&str; 5] = ["target", "label", "iou", "overlap", "failure"];
const LEAK_WORDS: [&str; 15] = [
    "truth",
    "groundtruth",
    "gt",
    "dominant_class",
    "false_activation",
    "run_length",
    "failure_tag",
    "failure_tags",
    "stable_high_confidence",
    "track_length",
    "next_frame",
    "next_iou",
    "attribution",
    "terminal",
    "outcome",
];

impl Forbidden {
    /// Why `column` is forbidden, if it is. Letter case and separators don't matter.
    pub fn of(column: &str) -> Option<Self> {
        let mut words = String::new();
        for (before, letter) in std::iter::once(' ').chain(column.chars()).zip(column.chars()) {
            words.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
            words.extend(letter.to_lowercase());
        }
        let name = words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let name = name.collect::<Vec<_>>().join("_");
        let is = |names: &[&str], words: &[&str]| {
            names.contains(&name.as_str())
                || words.iter().any(|word| format!("_{name}_").contains(&format!("_{word}_")))
        };
        is(&LEAKS, &LEAK_WORDS).then_some(Self::Leak).or(is(&IDENTITIES, &IDENTITY_WORDS).then_some(Self::Identity))
    }

    /// The sentence that refuses `column`.
    pub fn message(self, column: &str) -> String {
        let why = match self {
            Self::Identity => "it identifies rows",
            Self::Leak => "it comes from the truth or the future",
        };
        format!("`{column}` is forbidden as a feature, since by its name {why}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_names_however_they_are_spelled() {
        for name in ["truth_iou", "Truth Overlap", "trackLength", "NEXT-FRAME-IOU", "outcome", "gt_area"] {
            assert_eq!(Forbidden::of(name), Some(Forbidden::Leak), "{name}");
        }
        for name in ["id", "frameID", "timestamp_ns", "Unnamed: 0", "role"] {
            assert_eq!(Forbidden::of(name), Some(Forbidden::Identity), "{name}");
        }
        for name in crate::scene::FEATURES.into_iter().chain(["width", "humidity", "length"]) {
            assert_eq!(Forbidden::of(name), None, "{name}");
        }
    }
}
