//! The cost of reporting a record to the collector, over the mock driver, and whether a steady stream loses any.

mod support;

use std::process::Command;
use std::{fs, io};

use support::{Bench, bytes_written, run};

const STEADY: u64 = 12_000_000;

fn main() -> io::Result<()> {
    let bench = Bench::new()?;
    bench.compile("../../../examples/standin/driver.c", "libascend_hal.so", &["-shared", "-fPIC"])?;
    let program = bench.compile("benches/reports.c", "reports", &["-lmsprofiler"])?;
    let (timed, steady) = (bench.folder.path().join("timed"), bench.folder.path().join("steady"));
    run(Command::new(&program).arg(&timed).env("LD_LIBRARY_PATH", &bench.libraries))?;
    run(Command::new(&program).arg(&steady).arg(STEADY.to_string()).env("LD_LIBRARY_PATH", &bench.libraries))?;

    let capture = fs::read_dir(&steady)?.next().ok_or_else(|| io::Error::other("there is no capture"))??.path();
    let mut written = 0;
    for (stream, size) in [("api_event", 40), ("node_basic_info", 64), ("tensor_info", 256)] {
        written += bytes_written(&capture, stream)? / size;
    }
    println!("{written} on disk");
    (written == STEADY).then_some(()).ok_or_else(|| io::Error::other("records were lost"))
}
