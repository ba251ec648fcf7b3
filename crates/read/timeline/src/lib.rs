//! Reads a timeline into a trace: Ascend's `trace_view.json` and `msprof_*.json`, or a trace of `torch.profiler`.
//!
//! ```text
//! file ─► blocks ─► events ─► records of each block ─► records of the file ─► Trace
//!                   └── on all cores ───────────────┘
//! ```
//!
//! Only a few blocks of the text are in memory at a time.

#![forbid(unsafe_code)]

mod assemble;
mod blocks;
mod collect;
mod event;
mod file;
mod head;
mod parse;
mod records;
mod scan;
#[cfg(test)]
mod tests;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_exported::file::open;
use npuprof_model::{Needs, Source, Trace};

use self::assemble::Header;
use self::collect::Shared;
use self::file::{BLOCK_SIZE, Reader};
use self::head::Head;
use self::records::Records;

/// How far a file is searched for its list of events to tell whether it is a timeline.
const SNIFFED: usize = 1 << 20;
const ASCEND_WORDS: [&str; 4] = ["\"Ascend Hardware\"", "\"connection_id\"", "\"async_npu\"", "\"async_task_queue\""];

/// Which profiler wrote a timeline, by its content. `None` if the file is no timeline.
pub fn sniff(path: &Path) -> io::Result<Option<Source>> {
    let head = Head::read(&mut open(path)?, SNIFFED)?;
    let has = |word: &str| memchr::memmem::find(&head.text, word.as_bytes()).is_some();
    let is_list = head.json().trim_ascii_start().starts_with(b"[");
    Ok(match head.events {
        Some(_) if is_list => has("\"ph\"").then_some(Source::Text),
        Some(_) => Some(if ASCEND_WORDS.into_iter().any(has) { Source::Text } else { Source::Kineto }),
        None => None,
    })
}

/// The rank that a Kineto trace states before its events. An Ascend timeline states none.
pub fn stated_rank(path: &Path) -> Option<u32> {
    let mut header = Header::default();
    header.add(Head::read(&mut open(path).ok()?, SNIFFED).ok()?.json());
    header.rank()
}

/// Fills a new trace from the slices of one timeline, which may be gzipped. The caller finishes the trace.
pub fn read(files: &[PathBuf], needs: Needs, trace: &mut Trace) -> Result<(), Error> {
    let source = |path: &PathBuf| open(path).map_err(|cause| Error::Read { path: path.clone(), cause });
    read_sources(files.iter().map(|path| Ok((path.as_path(), source(path)?))), BLOCK_SIZE, needs, trace)
}

/// As [`read`], from text in memory, which is cut into blocks of about `block_size` bytes.
pub fn read_text(text: &[u8], block_size: usize, needs: Needs, trace: &mut Trace) -> Result<(), Error> {
    read_sources([Ok((Path::new("timeline"), text))], block_size.max(1), needs, trace)
}

fn read_sources<'a>(
    sources: impl IntoIterator<Item = Result<(&'a Path, impl Read + Send), Error>>,
    block_size: usize,
    needs: Needs,
    trace: &mut Trace,
) -> Result<(), Error> {
    let shared = Shared { strings: trace.strings.clone(), host: Default::default(), ops: Default::default(), needs };
    let reader = Reader { shared: &shared, health: &trace.health, block_size };
    let (mut records, mut header, mut first) = (Records::default(), Header::default(), None);
    for source in sources {
        let (path, source) = source?;
        header.add(&reader.read(path, source, &mut records)?);
        first.get_or_insert(path);
    }
    let events = records.events;
    assemble::assemble(records, shared, &header, trace);
    if trace.extent().is_none() && trace.devices.is_empty() && trace.series.is_empty() {
        let cause = format!("none of its {events} whole events is a kernel, call or operator of Ascend or PyTorch");
        let remedy = "give a whole trace_view.json, msprof_*.json or trace of torch.profiler";
        return Err(Error::input(first.unwrap_or(&trace.id.path), cause, remedy));
    }
    Ok(())
}
