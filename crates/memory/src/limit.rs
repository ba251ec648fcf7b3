//! How much memory the work may take.

use std::fs;
use std::path::Path;

/// A size such as `2G`, `1.5GiB` or `800MB`. Every unit is a power of 1024, as in container limits.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let (number, unit) = upper.split_at(upper.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(upper.len()));
    let prefix = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|&known| known == prefix);
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|bytes| (1.0..u64::MAX as f64).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or_else(|| "give a size such as 2G or 800M".into())
}

/// The least of the machine's available memory and the limits of this process and its control groups.
pub fn available() -> u64 {
    let meminfo = fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(|line| group_limits(Path::new("/sys/fs/cgroup"), line));
    let own = fs::read_to_string("/proc/self/limits").unwrap_or_default();
    let own = own.lines().filter_map(|line| {
        let values = line.strip_prefix("Max data size").or(line.strip_prefix("Max address space"))?;
        values.split_whitespace().next()?.parse().ok()
    });
    limits.chain(own).chain(kilobytes_field(&meminfo, "MemAvailable:")).min().unwrap_or(u64::MAX)
}

/// The bytes on a line such as `VmRSS:  1024 kB`.
pub(crate) fn kilobytes_field(text: &str, key: &str) -> Option<u64> {
    let kilobytes: u64 =
        text.lines().find_map(|line| line.strip_prefix(key)?.trim().strip_suffix(" kB")?.parse().ok())?;
    Some(kilobytes << 10)
}

/// The limits of the group on a line of `/proc/self/cgroup`, and of the groups above it.
fn group_limits(mount: &Path, line: &str) -> Vec<u64> {
    let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => (mount.to_path_buf(), "memory.max", group),
        [_, "memory", group] => (mount.join("memory"), "memory.limit_in_bytes", group),
        _ => return Vec::new(),
    };
    let limit = |group: &Path| fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_spellings() {
        assert_eq!(["2G", "2gb", "2 GiB", "2048M", "2147483648"].map(parse_size), [const { Ok(2 << 30) }; 5]);
        assert!(["", "G", "-1G", "0", "2X", "1e99"].into_iter().all(|text| parse_size(text).is_err()));
    }

    #[test]
    fn a_parent_group_limits_its_children() {
        let mount = tempfile::tempdir().unwrap();
        fs::create_dir_all(mount.path().join("pod/job")).unwrap();
        fs::write(mount.path().join("pod/memory.max"), "4096\n").unwrap();
        fs::write(mount.path().join("pod/job/memory.max"), "max\n").unwrap();
        assert_eq!(group_limits(mount.path(), "0::/pod/job"), [4096]);
    }
}
