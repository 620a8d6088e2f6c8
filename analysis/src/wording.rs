//! Small pieces of the messages, notes and labels that people read.

/// "1 row", "2 rows".
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(u64::MAX);
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first dozen items with commas between, and how many more there are.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(12).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A did-you-mean for `wrong`, or the choices when none is close.
pub fn suggest<T: AsRef<str>>(wrong: &str, choices: impl IntoIterator<Item = T>) -> String {
    let choices: Vec<T> = choices.into_iter().collect();
    let wrong = wrong.to_lowercase();
    let likeness = |choice: &T| {
        let choice = choice.as_ref().to_lowercase();
        strsim::jaro_winkler(&wrong, &choice).max(0.25 + strsim::normalized_damerau_levenshtein(&wrong, &choice))
    };
    match choices.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(closest) if likeness(closest) > 0.74 => format!("did you mean `{}`?", closest.as_ref()),
        Some(_) => format!("the choices are {}", list(&choices)),
        None => "there is nothing to choose from".to_owned(),
    }
}

/// `x` to `digits` significant digits (whole numbers keep all of theirs), without trailing zeros.
pub fn rounded(x: f64, digits: usize) -> String {
    if x == 0.0 || !x.is_finite() {
        return (x + 0.0).to_string();
    }
    let short: f64 = format!("{x:.*e}", digits - 1).parse().unwrap_or(x);
    match short.abs() {
        size if !(1e-4..1e9).contains(&size) => format!("{short:e}"),
        size if size >= 10f64.powi(digits as i32) => format!("{x:.0}"),
        _ => short.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_to_significant_digits() {
        let shown = [0.0625, 0.123456, 123456.7, -1.00001e-7, 9.99999, -0.0].map(|x| rounded(x, 4));
        assert_eq!(shown, ["0.0625", "0.1235", "123457", "-1e-7", "10", "0"]);
    }

    #[test]
    fn suggests_only_what_is_close() {
        assert_eq!(suggest("est_nsme", ["est_mse", "est_nmse", "per"]), "did you mean `est_nmse`?");
        assert_eq!(suggest("zzz", ["a", "b"]), "the choices are a, b");
    }
}
