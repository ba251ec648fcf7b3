//! libFuzzer takes longer to go through an input's counters than a decoder takes to read the input, and few inputs
//! have anything new. So this module looks at the counters first, many at a time.

use std::cell::RefCell;

const LANES: usize = 32;

/// The least and the most that each of some counters has been. The least is one less, so that 0 wraps and never counts.
#[derive(Clone)]
struct Known {
    least: [u8; LANES],
    most: [u8; LANES],
}

thread_local! {
    static KNOWN: RefCell<Vec<Known>> = const { RefCell::new(Vec::new()) };
}

unsafe extern "C" {
    // The linker puts these around the counters that `fuzz/instrument` adds.
    static mut __start___sancov_cntrs: u8;
    static mut __stop___sancov_cntrs: u8;
}

/// Clears the counters, unless some edge has just run more often or less often than ever before.
pub fn hide_known_coverage() {
    let (start, stop) = (&raw mut __start___sancov_cntrs, &raw mut __stop___sancov_cntrs);
    // SAFETY: the bytes between them are one section, and no code that counts runs meanwhile.
    let counters = unsafe { std::slice::from_raw_parts_mut(start, stop.addr() - start.addr()) };
    let (chunks, _) = counters.as_chunks_mut::<LANES>();
    let mut is_new = false;
    KNOWN.with_borrow_mut(|known| {
        known.resize(chunks.len(), Known { least: [u8::MAX; LANES], most: [0; LANES] });
        for (counts, known) in chunks.iter().zip(known).filter(|(counts, _)| **counts != [0; LANES]) {
            let (mut least, mut most) = (known.least, known.most);
            for lane in 0..LANES {
                least[lane] = least[lane].min(counts[lane].wrapping_sub(1));
                most[lane] = most[lane].max(counts[lane]);
            }
            is_new |= least != known.least || most != known.most;
            *known = Known { least, most };
        }
    });
    if !is_new {
        chunks.as_flattened_mut().fill(0);
    }
}
