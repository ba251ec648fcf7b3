//! The patterns with which users name kernels, modules and markers.

/// Whether a text fits a pattern in which `*` stands for any text. Names have brackets, so nothing else is special.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inside.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        let fits = |pattern| glob_matches(pattern, "step 12");
        assert!(["step 12", "step*", "*12", "s*p*2", "*", "step 12*"].into_iter().all(fits));
        assert!(!["step", "*3", "s*x*2", "step 12*2", ""].into_iter().any(fits));
    }
}
