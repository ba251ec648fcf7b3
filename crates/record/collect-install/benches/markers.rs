//! The cost of a marker in a C program, and whether a flood of them loses any.

mod support;

use std::io;
use std::path::Path;
use std::process::Command;

use npuprof_collect::capture::{Capture, Identity};
use npuprof_collect::config::Config;
use npuprof_collect::markers::{MarkerSession, RECORD_SIZE};
use npuprof_collect_install::LIBRARY_NAME;
use support::{Bench, bytes_written, run};

const FLOOD: u64 = 10_000_000;

/// Runs the program as the launcher does, and returns the number of records on disk.
fn record(bench: &Bench, program: &Path, arguments: &[String]) -> io::Result<u64> {
    let mut config = Config::default();
    config.set("mstxDomainExclude", "excluded");
    let capture = Capture::create(bench.folder.path(), 1)?;
    let mut session = MarkerSession::new(&config)?;
    session.record_into(capture.host(&config, &Identity::default())?)?;
    run(Command::new(program).args(arguments).envs(session.environment(&bench.libraries.join(LIBRARY_NAME))))?;
    session.finish().notes().iter().for_each(|note| println!("{note}"));
    Ok(bytes_written(capture.path(), "msproftx")? / RECORD_SIZE as u64)
}

fn main() -> io::Result<()> {
    let bench = Bench::new()?;
    let program = bench.compile("benches/markers.c", "markers", &["-ldl"])?;
    println!("{} on disk", record(&bench, &program, &[])?);
    let written = record(&bench, &program, &[FLOOD.to_string()])?;
    println!("{written} on disk");
    (written == FLOOD).then_some(()).ok_or_else(|| io::Error::other("markers were lost"))
}
