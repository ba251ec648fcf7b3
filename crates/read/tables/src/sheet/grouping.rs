//! Numbers in which a spreadsheet has set the thousands apart.

fn is_mark(letter: char) -> bool {
    matches!(letter, ',' | '.' | ' ' | '\u{a0}' | '\u{202f}')
}

/// `1,234.5`, `1.234,5` or `1 234,5` as `1234.5`. `None` for any other text, and wherever a mark could mean two things.
///
/// That is so in `1,234`, and in `1.234.567`, which a German spreadsheet also makes of `1.234567`.
pub fn ungrouped(cell: &str) -> Option<String> {
    let group_mark = cell.chars().find(|&letter| is_mark(letter))?;
    let decimal_mark = cell.rfind(|letter| matches!(letter, ',' | '.') && letter != group_mark);
    let (whole, fraction) = decimal_mark.map_or((cell, None), |place| (&cell[..place], Some(&cell[place + 1..])));
    let groups: Vec<_> = whole.split(group_mark).collect();
    let is_clear = fraction.is_some() || group_mark.is_whitespace() || group_mark == ',' && groups.len() > 2;
    let is_grouped =
        (1..=3).contains(&groups[0].trim_start_matches('-').len()) && groups[1..].iter().all(|group| group.len() == 3);
    (is_clear && is_grouped).then(|| format!("{}.{}", groups.concat(), fraction.unwrap_or("0")))
}

/// Whether it is digits with commas or points that may be decimal marks or may set thousands apart.
pub fn is_ambiguous(cell: &str) -> bool {
    let groups: Vec<_> = cell.split([',', '.']).collect();
    let are_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    are_digits && groups.len() > 1 && groups[1..].iter().all(|group| group.len() == 3)
}

/// The last comma or point in a cell.
pub fn last_mark(cell: &[u8]) -> Option<u8> {
    cell.iter().rev().copied().find(|byte| b",.".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marks_with_one_meaning_are_removed() {
        let plain = |cell| ungrouped(cell).unwrap_or_default();
        assert_eq!(["1,234.5", "1.234,5", "1\u{a0}234,5", "1 234.5"].map(plain), ["1234.5"; 4]);
        assert_eq!(["1,234,567", "1 234 567", "-1,234.5"].map(plain), ["1234567.0", "1234567.0", "-1234.5"]);
        assert_eq!(["1,234", "1.234.567", "12,34.5", "1234,567.8", ",123.4", "12 us"].map(plain), [""; 6]);
    }
}
