//! Laying out text without knowing the reader's font. Text is wrapped and never cut, so two labels never read alike.

use unicode_width::UnicodeWidthChar;

/// A generous guess at a character's width, as a share of the font's size.
fn em(c: char) -> f64 {
    match c {
        _ if "iljtfr .,()/".contains(c) => 0.4,
        'M' | 'W' | 'm' | 'w' | '@' | '%' => 1.0,
        'A'..='Z' => 0.78,
        _ if c.is_ascii() => 0.62,
        _ => match c.width() {
            Some(0) => 0.0,
            // Emoji are wider than ideographs, which fill their square.
            Some(2) if c.is_alphanumeric() => 1.05,
            Some(2) => 1.3,
            _ => 0.78,
        },
    }
}

pub fn width_of(text: &str, size: f64) -> f64 {
    size * text.chars().map(em).sum::<f64>()
}

pub fn widest<T: AsRef<str>>(lines: impl IntoIterator<Item = T>, size: f64) -> f64 {
    lines.into_iter().map(|line| width_of(line.as_ref(), size)).fold(0.0, f64::max)
}

/// `text` cut between each two characters that `breaks` lets part.
fn pieces(text: &str, breaks: impl Fn(char, char) -> bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)) {
        // An accent stays with its letter.
        if em(after) > 0.0 && breaks(before, after) {
            pieces.push(&text[start..at]);
            start = at;
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// The parts of `text` between which a reader expects that a line may end.
pub fn words(text: &str) -> Vec<&str> {
    let breaks = |before: char, after: char| {
        // A hyphen before a digit may be a minus sign.
        let is_joint = "_/,;".contains(before) || (before == '-' && !after.is_ascii_digit());
        !after.is_whitespace() && (before.is_whitespace() || is_joint || before.width() == Some(2))
    };
    pieces(text, breaks)
}

/// All of `text`, in lines no wider than `width`. A word is broken only if it is wider than that.
pub fn wrapped(text: &str, size: f64, width: f64) -> Vec<String> {
    let fits = |text: &str| width_of(text.trim_end(), size) <= width;
    let parts = words(text.trim()).into_iter();
    let parts = parts.flat_map(|word| if fits(word) { vec![word] } else { pieces(word, |_, _| true) });
    let mut lines: Vec<String> = Vec::new();
    for part in parts.filter(|part| !part.is_empty()) {
        match lines.last_mut() {
            Some(line) if fits(&format!("{line}{part}")) => *line += part,
            _ => lines.push(part.to_owned()),
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

/// Like [`wrapped`], but the lines grow longer than `width` if there would be more than `most_lines` of them.
pub fn wrapped_within(text: &str, size: f64, mut width: f64, most_lines: usize) -> Vec<String> {
    loop {
        let lines = wrapped(text, size, width);
        if lines.len() <= most_lines.max(1) {
            return lines;
        }
        width *= 1.15;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn wrapping_loses_nothing_and_keeps_its_width(text in "[aW1 _/é損失\u{301}-]{0,60}", width in 20.0..200.0) {
            let lines = wrapped(&text, 12.0, width);
            proptest::prop_assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
            proptest::prop_assert!(widest(&lines, 12.0) <= width);
            proptest::prop_assert!(wrapped_within(&text, 12.0, width, 2).len() <= 2);
        }
    }
}
