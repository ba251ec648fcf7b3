//! Cuts a stream into fixed-size records, in parallel, and finds its way back after damage.
//!
//! A chunk owns the records that begin in it, and reads a little past its end to finish and confirm the last one.
//! Whatever lies between the records of all chunks is a flaw.

use std::cell::Cell;
use std::ops::Range;

use npuprof_base::LargeVec;
use npuprof_base::parallel::map_parts;

use super::{Decoded, Flaw, FlawKind, Record, Run, Stream};
use crate::plausible::Test;

/// Small enough to stay in a core's cache between the read and the decoding.
const CHUNK_BYTES: u64 = 256 << 10;
/// The chunks of a wave, for each thread. A wave needs room for a value of every record, although few may give one.
const CHUNKS_PER_THREAD: u64 = 16;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

struct Chunk<S> {
    state: S,
    records: u64,
    /// The number of values that its records gave.
    kept: usize,
    /// The bytes that whole records cover, each with the number of the chunk's values before it.
    covered: Vec<(Range<u64>, usize)>,
    implausible: Implausible,
}

/// The offset of the first record that failed its test, and how many did.
#[derive(Clone, Copy, Default)]
struct Implausible {
    first: Option<u64>,
    count: u64,
}

impl Implausible {
    fn add(&mut self, other: Self) {
        *self = Self { first: self.first.or(other.first), count: self.count + other.count };
    }
}

impl Stream {
    /// Appends to `values` what `each` makes of the records, in order. Each chunk has a state of its own.
    ///
    /// Chunks decode straight into `values`, so even the largest stream needs no memory beside its result.
    pub fn decode<R: Record, T: Copy + Default + Send + Sync, S: Default + Send>(
        &self,
        values: &mut LargeVec<T>,
        each: impl Fn(&mut S, &R) -> Option<T> + Sync,
    ) -> Decoded<S> {
        let mut decoded = Decoded { chunks: Vec::new(), records: 0, flaws: Vec::new(), gaps: Vec::new() };
        let (mut length, is_plausible) = (values.len(), R::plausibility(&self.source));
        for run in self.runs(&mut decoded.flaws) {
            let stride = stride::<R>(&run);
            if stride > size_of::<R>() as u64 {
                decoded.flaws.push(run.flaw(0, FlawKind::LongerRecords(stride)));
            }
            // Without a mark, the records of a run that lost its beginning can only be counted from its end.
            let beheaded = run.slices[0].number > 0;
            let first = if beheaded && !R::MARKED { run.bytes % stride } else { 0 };
            decoded.gaps.extend(beheaded.then_some(length));
            let mut scan = Scan { run, stride, reached: first, implausible: Implausible::default() };
            let per_chunk = (CHUNK_BYTES / stride).max(1);
            let per_wave = CHUNKS_PER_THREAD * rayon::current_num_threads() as u64 * per_chunk;
            for wave in (first..scan.run.bytes).step_by((per_wave * stride) as usize) {
                let room = (scan.run.bytes - wave).div_ceil(stride).min(per_wave);
                let (base, end) = (length, length + room as usize);
                values.resize_in_parallel(end.max(values.len()), T::default());
                let read = |(index, window): (usize, &mut [T])| {
                    let start = wave + index as u64 * per_chunk * stride;
                    let owned = start..scan.run.bytes.min(start + per_chunk * stride);
                    read_chunk(&scan, owned, window, is_plausible, &each)
                };
                let chunks = map_parts(values[base..end].chunks_mut(per_chunk as usize).enumerate(), read);
                for (chunk, window) in chunks.into_iter().zip((base..).step_by(per_chunk as usize)) {
                    let kept = scan.account(chunk, length, &mut decoded);
                    if window > length {
                        values.copy_within(window..window + kept, length);
                    }
                    length += kept;
                }
            }
            scan.finish(length, &mut decoded);
        }
        values.truncate(length);
        decoded
    }

    /// The first record, if the stream begins with one.
    pub fn first<R: Record>(&self) -> Option<R> {
        let (run, mut bytes) = (Run::new(&self.slices), Vec::new());
        run.read(0..run.bytes.min(size_of::<R>() as u64), &mut bytes).ok()?;
        R::read_from_bytes(&bytes).ok().filter(R::is_marked)
    }
}

/// A run, and how far its bytes are accounted for.
struct Scan<'a> {
    run: Run<'a>,
    stride: u64,
    reached: u64,
    implausible: Implausible,
}

impl Scan<'_> {
    /// Reports the bytes before `offset` that no record covers. They follow the first `values` values.
    fn reach<S>(&mut self, offset: u64, values: usize, decoded: &mut Decoded<S>) {
        if offset > self.reached {
            decoded.flaws.push(gap(&self.run, self.reached..offset, self.stride));
            decoded.gaps.push(values);
        }
    }

    /// Adds a chunk to a result that has `values` values so far, and returns the number of the chunk's.
    fn account<S>(&mut self, chunk: Result<Chunk<S>, (Flaw, u64)>, values: usize, decoded: &mut Decoded<S>) -> usize {
        match chunk {
            Ok(chunk) => {
                for (range, kept_before) in chunk.covered {
                    self.reach(range.start, values + kept_before, decoded);
                    self.reached = range.end;
                }
                self.implausible.add(chunk.implausible);
                decoded.records += chunk.records;
                decoded.chunks.push(chunk.state);
                chunk.kept
            }
            Err((flaw, end)) => {
                decoded.flaws.push(flaw);
                decoded.gaps.push(values);
                self.reached = end;
                0
            }
        }
    }

    fn finish<S>(mut self, values: usize, decoded: &mut Decoded<S>) {
        self.reach(self.run.bytes, values, decoded);
        if self.run.slices.last().is_some_and(|last| last.declared_bytes > Some(last.bytes)) {
            decoded.gaps.push(values);
        }
        if let Implausible { first: Some(offset), count } = self.implausible {
            decoded.flaws.push(self.run.flaw(offset, FlawKind::Implausible(count)));
        }
    }
}

fn record_at<R: Record>(bytes: &[u8], at: usize) -> Option<&R> {
    R::ref_from_prefix(bytes.get(at..)?).ok().map(|(record, _)| record)
}

/// The distance between records: their size, unless the stream begins with evenly spaced longer ones.
fn stride<R: Record>(run: &Run) -> u64 {
    const SAMPLES: usize = 4;
    let (size, mut head) = (size_of::<R>(), Vec::new());
    if R::MARKED && run.read(0..run.bytes.min((4 * SAMPLES * size) as u64), &mut head).is_ok() {
        let marked = |at| record_at::<R>(&head, at).is_some_and(R::is_convincing);
        let fits = |stride: &usize| (0..SAMPLES).all(|n| marked(n * stride));
        // Test the third record too: after one bad record, twice the size would look like the stride.
        if !marked(size) && !marked(3 * size) {
            return (size + 1..4 * size).find(fits).unwrap_or(size) as u64;
        }
    }
    size as u64
}

fn read_chunk<R: Record, T, S: Default>(
    &Scan { ref run, stride, .. }: &Scan,
    owned: Range<u64>,
    values: &mut [T],
    is_plausible: Test<R>,
    each: &impl Fn(&mut S, &R) -> Option<T>,
) -> Result<Chunk<S>, (Flaw, u64)> {
    let mut bytes = BUFFER.take();
    run.read(owned.start..run.bytes.min(owned.end + 3 * stride), &mut bytes).map_err(|flaw| (flaw, owned.end))?;
    let (length, stride) = ((owned.end - owned.start) as usize, stride as usize);
    let mut chunk =
        Chunk { state: S::default(), records: 0, kept: 0, covered: Vec::new(), implausible: Implausible::default() };
    let marked = |at| record_at::<R>(&bytes, at).is_some_and(R::is_marked);
    let convincing = |at| record_at::<R>(&bytes, at).is_some_and(R::is_convincing);
    let confirmed = |at| convincing(at) && (convincing(at + stride) || at + stride == bytes.len());
    // A chunk of one repeated byte, as in a file that was never filled, has no mark to search for.
    let is_uniform = bytes.len() > 1 && bytes[1..] == bytes[..bytes.len() - 1];
    let is_blank = is_uniform && (R::MARKED || !R::MAY_BE_BLANK && bytes[0] == 0);
    let written = |at| R::MARKED || R::MAY_BE_BLANK || bytes[at..at + stride].iter().any(|&byte| byte != 0);
    let mut at = if is_blank { length } else { 0 };
    while at < length && at + stride <= bytes.len() {
        // A record that the next one begins inside of has lost bytes, and its tail is not its own.
        let followed = marked(at + stride) || at + stride == bytes.len();
        if !followed && let Some(next) = (at + 1..at + stride).find(|&inside| confirmed(inside)) {
            at = next;
            continue;
        }
        if let Some(record) = record_at::<R>(&bytes, at).filter(|record| record.is_marked() && written(at)) {
            let start = owned.start + at as u64;
            match chunk.covered.last_mut() {
                Some((last, _)) if last.end == start => last.end += stride as u64,
                _ => chunk.covered.push((start..start + stride as u64, chunk.kept)),
            }
            chunk.records += 1;
            if !is_plausible(record) {
                chunk.implausible.add(Implausible { first: Some(start), count: 1 });
            } else if let Some(value) = each(&mut chunk.state, record) {
                values[chunk.kept] = value;
                chunk.kept += 1;
            }
        }
        at += stride;
    }
    BUFFER.set(bytes);
    Ok(chunk)
}

fn gap(run: &Run, range: Range<u64>, stride: u64) -> Flaw {
    let (bytes, mut sample) = (range.end - range.start, Vec::new());
    let kind = if bytes < stride {
        FlawKind::CutRecord { bytes, of: stride }
    } else if run.read(range.start..range.end.min(range.start + 4096), &mut sample).is_ok()
        && sample.iter().all(|&byte| byte == 0)
    {
        FlawKind::Zeros(bytes)
    } else {
        FlawKind::Garbage(bytes)
    };
    run.flaw(range.start, kind)
}
