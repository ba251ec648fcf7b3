//! `host_syscall` and `host_pthreadcall`: the process's calls to the operating system, from `perf trace` and `ltrace`.
//!
//! The capture has no reading of those tools' clocks, so the first call of each is put at the start of the capture.

use npuprof_base::LATEST;
use npuprof_capture::{Nanos, Sym};
use rustc_hash::FxHashMap;

use crate::site_reader::SiteReader;
use crate::source::{OrAbsent, Source, Streams, Switches};
use crate::text::fixed_point;
use crate::timed::Timed;

const STREAMS: [&str; 2] = ["host_syscall", "host_pthreadcall"];

pub const SOURCE: Source<Timed<OsCall>> = Source {
    output: "os_runtime_statistic",
    streams: Streams::Named(&STREAMS),
    switches: Switches::Host("host_osrt_profiling"),
    read,
};

/// A system call is kept if its name has one of these in it. Most of them can block.
const KEPT: &str = "accept acct alarm bind bpf brk chroot connect copy_file_range creat dup epoll_ fallocate fcntl \
    flock fork futex ioctl ioperm iopl kill listen membarrier mlock mmap mount move_pages mprotect mq_notify \
    mq_receive mq_timedreceive mremap msgctl msgget msgrcv msgsnd munmap nanosleep nfsservctl open pause pipe \
    pivot_root poll prctl ptrace read reboot recv sched_yield seccomp select semctl semget semop semtimedop send \
    shmat shmctl shmdt shmget shutdown sigaction sigqueueinfo sigsuspend socket splice swapoff swapon sync tee \
    truncate unshare uselib vhangup wait write _sysctl";

#[derive(Clone, Copy, Debug)]
pub struct OsCall {
    pub start: Nanos,
    pub end: Nanos,
    pub thread: u32,
    pub name: Sym,
}

/// A finished call, in nanoseconds of the tool's clock. The thread is not printed while there is only one.
#[derive(Debug, PartialEq)]
struct Line<'a> {
    start: u64,
    duration: u64,
    thread: Option<u32>,
    name: &'a str,
}

/// `9936.730 ( 1.812 ms): train/192 futex(uaddr: 0xaa) = 0`
fn system_call(line: &str) -> Option<Line<'_>> {
    let (times, rest) = line.split_once("ms): ")?;
    let (start, duration) = times.split_once('(')?;
    let after_command =
        rest.match_indices('/').take_while(|&(at, _)| !rest[..at].contains(": ")).find_map(|(at, _)| {
            let (thread, call) = rest[at + 1..].split_once(' ')?;
            Some((Some(thread.parse().ok()?), call))
        });
    let (thread, call) = after_command.unwrap_or((None, rest));
    let name = call.split_once('(')?.0.trim().trim_start_matches("... [continued]: ");
    Some(Line { start: fixed_point(start.trim(), 6)?, duration: fixed_point(duration.trim(), 6)?, thread, name })
}

/// `[pid 192] 1787012769.743273 libruntime.so->pthread_create(0xaa) = 0 <0.000446>`
fn library_call(line: &str) -> Option<Line<'_>> {
    let (thread, rest) = match line.strip_prefix("[pid").and_then(|rest| rest.split_once(']')) {
        Some((thread, rest)) => (Some(thread.trim().parse().ok()?), rest),
        None => (None, line),
    };
    let (time, call) = rest.trim_start().split_once(' ')?;
    let (time, duration) = (fixed_point(time, 9)?, fixed_point(call.strip_suffix('>')?.rsplit_once('<')?.1, 9)?);
    // A call that another thread's line interrupted is printed again when it ends.
    let (start, name) = match call.strip_prefix("<... ") {
        Some(resumed) => (time.checked_sub(duration)?, resumed.split_once(' ')?.0),
        None => (time, call.split_once('(')?.0.rsplit("->").next()?),
    };
    Some(Line { start, duration, thread, name })
}

fn calls_in(
    input: SiteReader,
    stream: &str,
    parse: fn(&str) -> Option<Line>,
    is_kept: fn(&str) -> bool,
) -> Vec<OsCall> {
    let (mut calls, mut first, mut others) = (Vec::new(), None, 0);
    let mut names = FxHashMap::<String, Option<Sym>>::default();
    input.lines(stream, |text| {
        // Signals, exits and the first halves of interrupted calls have lines too.
        let Some(line) = parse(text) else {
            others += 1;
            return (!text.contains('\0')).then_some(());
        };
        let since_first = line.start.wrapping_sub(*first.get_or_insert(line.start)) as i64;
        let start = input.site.start.saturating_add(since_first).clamp(0, LATEST);
        let end = start.saturating_add_unsigned(line.duration).min(LATEST);
        let name = names.get(line.name).copied().unwrap_or_else(|| {
            *names.entry(line.name.into()).or_insert(is_kept(line.name).then(|| input.intern(line.name)))
        });
        others += usize::from(name.is_none());
        calls.extend(name.map(|name| OsCall { start, end, thread: line.thread.unwrap_or(input.site.pid), name }));
        Some(())
    });
    input.skip(stream, "no finished call of a kind that is shown", others);
    calls
}

fn read(input: SiteReader) -> OrAbsent<Timed<OsCall>> {
    let mut calls = calls_in(input, STREAMS[0], system_call, |name| KEPT.split(' ').any(|part| name.contains(part)));
    calls.append(&mut calls_in(input, STREAMS[1], library_call, |name| name != "pthread_once"));
    input.timed(STREAMS[0], calls, |call| call.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(start: u64, duration: u64, thread: Option<u32>, name: &str) -> Option<Line<'_>> {
        Some(Line { start, duration, thread, name })
    }

    #[test]
    fn system_calls_are_read_with_any_command_or_none() {
        assert_eq!(
            system_call(" 1.5 ( 0.002 ms): my app/7 sched_yield(  ) = 0"),
            line(1_500_000, 2000, Some(7), "sched_yield")
        );
        assert_eq!(system_call(" 1.5 ( 2.0 ms): open(f: /1 x) = 3"), line(1_500_000, 2_000_000, None, "open"));
        assert_eq!(
            system_call(" 1.5 ( 2.0 ms): a/7  ... [continued]: futex()) = 0"),
            line(1_500_000, 2_000_000, Some(7), "futex")
        );
        assert_eq!(system_call(" 1.5 (         ): a/7 futex(uaddr: 0xaa) ..."), None);
    }

    #[test]
    fn a_resumed_call_began_before_its_line() {
        let resumed = library_call("[pid 9] 5.000010 <... pthread_join resumed> ) = 0 <0.000004>");
        assert_eq!(resumed, line(5_000_006_000, 4000, Some(9), "pthread_join"));
        assert_eq!(library_call("[pid 9] 5.000006 a.so->pthread_join(1 <unfinished ...>"), None);
    }
}
