//! Which columns have a name, after other programs have saved the table.

use super::cells::unmarked;

/// What programs and people put between the words of a name. R turns them all into points.
const SEPARATORS: [char; 8] = [' ', '_', '.', '(', ')', '[', ']', '/'];

/// A name without its letter case and its choice of separators. Signs stay, since `CD8+` is not `CD8-`.
fn canonical(name: &str) -> String {
    let name = unmarked(name);
    // NumPy puts `#` before a header.
    let name = name.trim_start_matches(['#', '\'', ' ']).trim_end_matches([':', ' ']);
    let letters: Vec<_> = name.chars().flat_map(char::to_lowercase).collect();
    let lies_between = |at: usize, test: fn(char) -> bool| {
        at > 0 && test(letters[at - 1]) && letters.get(at + 1).is_some_and(|&next| test(next))
    };
    let mut canonical = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let is_hyphen = letter == '-' && lies_between(at, char::is_alphanumeric);
        if !is_hyphen && !SEPARATORS.contains(&letter) {
            canonical.push(letter);
        } else if !lies_between(at, char::is_alphabetic) {
            canonical.push('_');
        }
    }
    canonical
}

pub(super) fn is_alike(name: &str, other: &str) -> bool {
    canonical(name) == canonical(other)
}

/// The columns with exactly this name, or else those whose name differs only in case and separators.
pub(super) fn find(names: &[String], name: &str) -> Vec<usize> {
    let those = |test: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| test(&names[at])).collect::<Vec<_>>();
    let exact = those(&|other| other == name);
    let wanted = canonical(name);
    if exact.is_empty() && !wanted.is_empty() { those(&|other| canonical(other) == wanted) } else { exact }
}

#[cfg(test)]
mod tests {
    use super::is_alike;

    #[test]
    fn separators_and_case_do_not_count() {
        let pairs = [
            ("intensity_mean-0", "Intensity.Mean.0"),
            ("cell type", "CellType"),
            ("area (um)", "area..um."),
            ("label", "# Label:"),
            ("-a_mean", "'-a_mean"),
            ("mean-a,=b", "mean-a,'=b"),
        ];
        for (name, other) in pairs {
            assert!(is_alike(name, other), "{name} and {other}");
        }
    }

    #[test]
    fn signs_and_digits_do() {
        let pairs = [
            ("CD8-_mean", "CD8+_mean"),
            ("CD8-_mean", "CD8_mean"),
            ("CD8-_mean", "CD8._mean"),
            ("CD8-", "CD8"),
            ("-a", "a"),
            ("x<5", "x>5"),
            ("area%", "area"),
            ("band1-1", "band11"),
            ("p2.5", "p25"),
            ("t-1", "t+1"),
        ];
        for (name, other) in pairs {
            assert!(!is_alike(name, other), "{name} and {other}");
        }
    }
}
