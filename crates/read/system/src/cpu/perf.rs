//! `ai_ctrl_cpu`: what `perf script` prints of the AI CPUs and the control CPUs.
//!
//! A sample is a line such as `tsdaemon 21/21 [000] 35.92: 4711 r11:`, and then its stack from the innermost frame.

use super::{CYCLES, CpuCounts};
use crate::site_reader::SiteReader;
use crate::source::{NO_SAMPLES, OrAbsent, Source, Streams, Switches};

const STREAM: &str = "ai_ctrl_cpu";
/// The keys of `info.json` that list each kind's CPUs.
const KINDS: [&str; 2] = ["ai_cpu", "ctrl_cpu"];

pub const SOURCE: Source<[Counts; 2]> = Source {
    output: "ai_cpu_* and ctrl_cpu_*",
    streams: Streams::Named(&[STREAM]),
    switches: Switches::Device("aiCtrlCpuProfiling"),
    read,
};

#[derive(Debug, PartialEq)]
struct Sample {
    cpu: u32,
    event: u64,
    count: u64,
}

/// Cycles are by function and module.
type Counts = CpuCounts<(String, String)>;

/// A sample, and the rest of its line, which is its frame if no stacks were recorded.
fn sample(line: &str) -> Option<(Sample, &str)> {
    // The command before the CPU may have brackets too.
    line.match_indices(" [").find_map(|(at, _)| {
        let (cpu, rest) = line[at + 2..].split_once(']')?;
        let (count, rest) = rest.split_once(": ")?.1.trim_start().split_once(' ')?;
        let (event, frame) = rest.split_once(':')?;
        let digits = event.trim_start().trim_start_matches("raw ").trim_start_matches('r').trim_start_matches("0x");
        Some((
            Sample { cpu: cpu.parse().ok()?, event: u64::from_str_radix(digits, 16).ok()?, count: count.parse().ok()? },
            frame,
        ))
    })
}

/// The function and the module of `ffff8a00 memcpy+0x94 (/usr/lib64/libc.so.6)`.
fn frame(line: &str) -> Option<(&str, &str)> {
    let (symbol, module) = line.trim().split_once(' ')?.1.strip_suffix(')')?.rsplit_once(" (")?;
    let function = symbol.rsplit_once("+0x").map_or(symbol, |(function, _)| function);
    Some((if function == "[unknown]" { "unknown" } else { function }, module))
}

fn read(input: SiteReader) -> OrAbsent<[Counts; 2]> {
    let (cpus, mut counts) = (KINDS.map(|kind| input.cpus(kind)), <[Counts; 2]>::default());
    // The kind of CPU and the cycles of a sample whose innermost frame is still to come.
    let (mut unplaced, mut elsewhere) = (None, 0);
    input.lines(STREAM, |line| {
        let parsed = sample(line).filter(|_| !line.starts_with('\t'));
        if let Some((Sample { cpu, event, count }, _)) = parsed {
            let kind = cpus.iter().position(|cpus| cpus.contains(&cpu));
            match kind {
                Some(kind) => counts[kind].events.add(event, count),
                None => elsewhere += 1,
            }
            unplaced = kind.zip(Some(count)).filter(|_| event == CYCLES && count > 0);
        }
        let place = frame(parsed.as_ref().map_or(line, |(_, rest)| rest));
        if let Some((function, module)) = place
            && let Some((kind, cycles)) = unplaced.take()
        {
            counts[kind].cycles.add((function.into(), module.into()), cycles);
        }
        (parsed.is_some() || place.is_some() || line.trim().is_empty() || line.starts_with('#')).then_some(())
    });
    input.skip(STREAM, "on a CPU of neither kind", elsewhere);
    if counts.iter().all(|counts| counts.events.0.is_empty()) { Err(NO_SAMPLES) } else { Ok(counts) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_read_in_each_spelling_of_perf() {
        let read = |line| sample(line).map(|(sample, _)| sample);
        assert_eq!(read("a [b] c 21/22 [012] 3.5:      40 r10: "), Some(Sample { cpu: 12, event: 0x10, count: 40 }));
        assert_eq!(read("swapper 0/0 [000] 3.5: 7 raw 0x11:"), Some(Sample { cpu: 0, event: 0x11, count: 7 }));
        assert_eq!(read("\t ffff [unknown] ([unknown])"), None);
    }

    #[test]
    fn a_function_keeps_its_signs_and_spaces() {
        assert_eq!(frame("\t 1f operator+(A, B (*)())+0x1c (/lib/a.so)"), Some(("operator+(A, B (*)())", "/lib/a.so")));
    }
}
