//! Reads `/proc`. Processes come and go at any moment, so a file that cannot be read is simply `None`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;

/// Readers of a capture take a page to be this large, whatever the kernel's is.
const ASSUMED_PAGE_BYTES: u64 = 4096;
const SAMPLES_PER_SEARCH: u32 = 5;

pub fn read(path: &str) -> Option<String> {
    // These files report no size; without room up front they would be read 32 bytes at a time.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The process or thread ids in a folder.
pub fn ids(folder: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The `stat` line of a process or thread, with its line break.
pub struct Stat {
    pub line: String,
    pub name: String,
}

impl Stat {
    pub fn read(folder: &str) -> Option<Self> {
        Self::parse(&read(&format!("{folder}/stat"))?)
    }

    /// Readers split the line at white space, so there must be none in the name.
    fn parse(text: &str) -> Option<Self> {
        let (id, rest) = text.split_once(" (")?;
        let (name, fields) = rest.rsplit_once(") ")?;
        let name = name.replace(|character: char| character.is_whitespace() || character.is_control(), "_");
        Some(Self { line: format!("{id} ({name}) {}\n", fields.trim_end()), name })
    }

    /// Clock ticks spent waiting for block I/O. Zero unless the kernel's delay accounting is on.
    pub fn io_wait_ticks(&self) -> u64 {
        self.line.split(' ').nth(41).and_then(|ticks| ticks.trim_end().parse().ok()).unwrap_or(0)
    }
}

/// The `statm` line of the processes together, in pages of 4 KiB. `None` if none of them is left.
pub fn memory(pids: impl IntoIterator<Item = u32>) -> Option<String> {
    let mut total = [0u64; 7];
    let mut lines = pids.into_iter().filter_map(|pid| read(&format!("/proc/{pid}/statm"))).peekable();
    lines.peek()?;
    for line in lines {
        total.iter_mut().zip(line.split_whitespace()).for_each(|(sum, pages)| *sum += pages.parse().unwrap_or(0));
    }
    let page_bytes = system_value(libc::_SC_PAGESIZE);
    Some(total.map(|pages| (pages.saturating_mul(page_bytes) / ASSUMED_PAGE_BYTES).to_string()).join(" "))
}

/// Bytes read from and written to storage by a process and by the children that it has waited for.
pub fn storage_bytes(pid: u32) -> Option<[u64; 2]> {
    let text = read(&format!("/proc/{pid}/io"))?;
    let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    Some([field("read_bytes:")?, field("write_bytes:")?])
}

pub fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` takes a plain number.
    u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0)
}

/// The processes that are sampled as one.
pub struct Family {
    pub root: u32,
    members: BTreeSet<u32>,
    /// `None` if descendants don't count.
    samples_until_search: Option<u32>,
}

impl Family {
    pub fn alone(root: u32) -> Self {
        Self { root, members: [root].into(), samples_until_search: None }
    }

    pub fn with_descendants(root: u32) -> Self {
        Self { samples_until_search: Some(0), ..Self::alone(root) }
    }

    /// Call it once per sample.
    pub fn members(&mut self) -> &BTreeSet<u32> {
        if self.samples_until_search == Some(0) {
            self.search();
        }
        self.samples_until_search =
            self.samples_until_search.map(|left| left.checked_sub(1).unwrap_or(SAMPLES_PER_SEARCH - 1));
        &self.members
    }

    /// Starts from every known member, so that one whose parent has exited is not lost.
    fn search(&mut self) {
        let mut unvisited = Vec::from_iter(std::mem::take(&mut self.members));
        while let Some(pid) = unvisited.pop() {
            let threads: Vec<_> = ids(&format!("/proc/{pid}/task")).collect();
            if !threads.is_empty() && self.members.insert(pid) {
                for children in threads.iter().filter_map(|tid| read(&format!("/proc/{pid}/task/{tid}/children"))) {
                    unvisited.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_field() {
        let fields: Vec<_> = (4..=52).map(|number| number.to_string()).collect();
        let stat = Stat::parse(&format!("7 (a) b\nc) S {}\n", fields.join(" "))).unwrap();
        assert!(stat.line.starts_with("7 (a)_b_c) S 4 5 "));
        assert_eq!((stat.line.split_whitespace().count(), stat.io_wait_ticks()), (52, 42));
    }
}
