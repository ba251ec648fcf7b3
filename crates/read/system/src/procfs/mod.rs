//! Timed copies of files in `/proc`, of the host or of a device's own operating system.
//!
//! Each copy is a frame: `TimeStamp:N`, `Index:N`, `DataLen:N`, the file, and an empty line.

pub mod process_cpu;
pub mod process_memory;
pub mod system_cpu;
pub mod system_memory;

use npuprof_capture::Nanos;
use npuprof_format::stream::Stream;
use rayon::prelude::*;

use crate::site_reader::SiteReader;
use crate::source::per_process;
use crate::text::numbers;

/// The samples of one process, in order.
#[derive(Clone, Debug)]
pub struct Process<T> {
    pub pid: u32,
    pub name: String,
    pub samples: Vec<T>,
}

/// The part of a frame that a source is given.
enum Line<'a> {
    Content(&'a str),
    /// The frame is complete.
    End,
}

/// Gives the lines of each frame to `parse`, with the frame's time.
fn frames(input: SiteReader, stream: &Stream, mut parse: impl FnMut(Nanos, Line) -> Option<()>) {
    let mut time = None;
    input.stream_lines(stream, |line| match line.split_once(':') {
        Some(("TimeStamp", nanos)) => {
            let on_host = |nanos| input.site.clock.time_of_monotonic(nanos);
            let on_device = |nanos| input.site.time_of_uptime(nanos);
            time = nanos
                .trim()
                .parse()
                .ok()
                .map(|nanos| if input.site.folder.device.is_some() { on_device(nanos) } else { on_host(nanos) });
            time.map(drop)
        }
        Some(("Index" | "DataLen", _)) => Some(()),
        _ if line.is_empty() => time.take().map_or(Some(()), |time| parse(time, Line::End)),
        _ => parse(time?, Line::Content(line)),
    });
}

/// Each process that has samples. `parse` adds a line of a frame to the sample that it builds.
fn processes<T: Send>(
    input: SiteReader,
    suffix: &str,
    parse: impl Fn(&mut Option<T>, Nanos, &str) -> Option<()> + Sync,
) -> Vec<Process<T>> {
    let read = |(pid, stream)| {
        let (mut process, mut sample) = (Process { pid, name: String::new(), samples: Vec::new() }, None);
        frames(input, stream, |time, line| {
            match line {
                Line::End => process.samples.extend(sample.take()),
                Line::Content(line) => match line.strip_prefix("ProcessName:") {
                    Some(name) => name.trim().clone_into(&mut process.name),
                    None => parse(&mut sample, time, line)?,
                },
            }
            Some(())
        });
        (!process.samples.is_empty()).then_some(process)
    };
    per_process(input.site, suffix).collect::<Vec<_>>().into_par_iter().filter_map(read).collect()
}

/// A line of `/proc/PID/stat`. Times are in clock ticks.
pub struct Stat {
    pub id: u32,
    pub user: u64,
    pub system: u64,
    /// The CPU time of the children that it has waited for.
    pub children: u64,
    /// Where it ran last.
    pub cpu: Option<u32>,
}

impl Stat {
    pub fn parse(line: &str) -> Option<Self> {
        // The name between them can have spaces and parentheses.
        let (id, mut fields) = (line.split_once(" (")?.0, line.rsplit_once(')')?.1.split_ascii_whitespace());
        let [user, system, children_user, children_system] = numbers::<u64, 4>(fields.by_ref().skip(11))?;
        let (id, cpu) = (id.parse().ok()?, fields.nth(21).and_then(|cpu| cpu.parse().ok()));
        Some(Self { id, user, system, children: children_user.saturating_add(children_system), cpu })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_spaces_does_not_move_the_fields() {
        let line = "812 (tmux: a) (b) S 1 812 812 0 -1 4194368 973 0 0 0 41 27 3 4 20 0 1 0 2551 9162752 1024 \
            18446744073709551615 1 1 0 0 0 0 0 528386 134433281 0 0 0 17 5 0 0 0 0 0 0 0 0 0 0 0 0 0";
        let stat = Stat::parse(line).unwrap();
        assert_eq!((stat.id, stat.user, stat.system, stat.children, stat.cpu), (812, 41, 27, 7, Some(5)));
    }
}
