//! Lists of numbers, as users type and read them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Numbers as a user lists them: `1,4-9`, or `4-` for all from 4 on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ids(Vec<(u64, u64)>);

impl FromStr for Ids {
    type Err = &'static str;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let last = if last.is_empty() { u64::MAX } else { last.trim().parse().ok()? };
            Some((first.trim().parse().ok()?, last)).filter(|(first, last)| first <= last)
        };
        let ranges = list.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or("give numbers and rising ranges, such as 3 or 1,4-9 or 2-")
    }
}

impl fmt::Display for Ids {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let range = |&(first, last): &(u64, u64)| match last {
            _ if first == last => first.to_string(),
            u64::MAX => format!("{first}-"),
            _ => format!("{first}-{last}"),
        };
        out.write_str(&self.0.iter().map(range).collect::<Vec<_>>().join(","))
    }
}

impl Ids {
    pub fn contains(&self, id: u64) -> bool {
        self.0.iter().any(|&(first, last)| (first..=last).contains(&id))
    }
}

/// Ids as a message lists them: `1, 4 to 9`.
pub fn ranges(ids: impl IntoIterator<Item = u32>) -> String {
    let ids: Vec<_> = ids.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    let run = |run: &[u32]| match run {
        [first, _, .., last] => format!("{first} to {last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    };
    ids.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_have_numbers_and_ranges() {
        let ids: Ids = "1, 4-6,9-".parse().unwrap();
        assert_eq!((0..12).filter(|&id| ids.contains(id)).collect::<Vec<_>>(), [1, 4, 5, 6, 9, 10, 11]);
        assert_eq!(ids.to_string(), "1,4-6,9-");
        assert!(["", "-", "-3", "6-4", "1,,2", "a"].iter().all(|list| list.parse::<Ids>().is_err()));
    }
}
