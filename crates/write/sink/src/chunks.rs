//! Formats chunks on all threads and hands them on in order.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use npuprof_base::{OutOfMemory, Progress};

/// Enough rows to make a write worth its system call, and few enough to stay in a core's cache.
const ROWS_PER_CHUNK: usize = 2048;

/// A run of items, and the function that gives the rows or events of each.
pub struct Part<F: ?Sized> {
    pub items: usize,
    /// No item has more rows than this.
    pub most_per_item: usize,
    pub emit: Box<F>,
}

impl<F: ?Sized> Part<F> {
    /// The ranges of items that are formatted together.
    pub fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<F> {
        // Rows that come many to an item are narrow, so more of them make a chunk.
        let most = self.most_per_item.max(1);
        let (items, step) = (self.items, (ROWS_PER_CHUNK * most.min(8) / most).max(1));
        (0..items).step_by(step).map(move |start| start..items.min(start + step))
    }
}

/// Whose turn it is, and what only the holder of the turn may touch.
struct Turn<P> {
    next: usize,
    place: P,
    failure: Option<io::Error>,
}

/// Runs `format` for each chunk on any thread, `place` for one chunk after another, and `store` on any thread again.
///
/// Each thread reuses one buffer. `format` must not use the thread pool, whose threads wait here for their turn.
pub(crate) fn in_order<C: Sync, B: Default, R>(
    chunks: &[C],
    progress: &Progress,
    format: impl Fn(&C, &mut B) + Sync,
    place: impl FnMut(&mut B) -> io::Result<R> + Send,
    store: impl Fn(&B, R) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let (taken, turn, moved) =
        (AtomicUsize::new(0), Mutex::new(Turn { next: 0, place, failure: None }), Condvar::new());
    let lock = || turn.lock().unwrap_or_else(PoisonError::into_inner);
    let fail = |error| {
        lock().failure.get_or_insert(error);
        moved.notify_all();
    };
    let work = || {
        let mut buffer = B::default();
        loop {
            let index = taken.fetch_add(1, Ordering::Relaxed);
            let Some(chunk) = chunks.get(index) else { return Ok(()) };
            progress.check()?;
            format(chunk, &mut buffer);
            let waiting = moved.wait_while(lock(), |turn| turn.next != index && turn.failure.is_none());
            let mut turn = waiting.unwrap_or_else(PoisonError::into_inner);
            if turn.failure.is_some() {
                return Ok(());
            }
            let placed = (turn.place)(&mut buffer)?;
            turn.next += 1;
            drop(turn);
            moved.notify_all();
            store(&buffer, placed)?;
        }
    };
    rayon::scope(|scope| {
        for _ in 0..rayon::current_num_threads().min(chunks.len()) {
            scope.spawn(|_| {
                // The others would wait for ever for the turn of a thread that panicked.
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
                match outcome {
                    Ok(outcome) => outcome.unwrap_or_else(fail),
                    Err(payload) => {
                        fail(io::Error::other("npuprof has a bug"));
                        if payload.is::<OutOfMemory>() {
                            std::panic::resume_unwind(payload);
                        }
                    }
                }
            });
        }
    });
    lock().failure.take().map_or(Ok(()), Err)
}

/// Writes the bytes that `format` gives for each chunk, from `offset` on, and returns where they end.
pub fn write_in_order<C: Sync>(
    file: &File,
    mut offset: u64,
    chunks: &[C],
    progress: &Progress,
    format: impl Fn(&C, &mut Vec<u8>) + Sync,
) -> io::Result<u64> {
    in_order(
        chunks,
        progress,
        |chunk, bytes: &mut Vec<u8>| {
            bytes.clear();
            format(chunk, bytes);
        },
        |bytes| {
            progress.add_written(bytes.len());
            offset += bytes.len() as u64;
            Ok(offset - bytes.len() as u64)
        },
        |bytes, at| file.write_all_at(bytes, at),
    )?;
    Ok(offset)
}
