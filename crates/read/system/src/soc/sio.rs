//! The traffic between the dies of a chip, on each of the four channels in each direction.

use npuprof_capture::Nanos;
use npuprof_format::{U16, U32, layouts};

use super::Raw;
use crate::numbers::Periods;
use crate::site_reader::SiteReader;
use crate::source::{ONE_SAMPLE, OrAbsent, Source, some};

pub const TYPE: u8 = 25;
pub const SOURCE: Source<Vec<SioSample>> = super::source("SIO", read);

layouts! {
    struct Body {
        reserved: U16,
        die: U16,
        unused: [U32; 3],
        /// Since the sample before.
        bytes: [U32; 8],
    }

    /// The body where the header has the die.
    struct DieBody {
        unused: [U32; 3],
        received: [U32; 4],
        reserved: U32,
        sent: [U32; 4],
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SioSample {
    pub time: Nanos,
    pub die: u32,
    /// In bytes per second: the requests, responses, snoops and data received, then the same sent.
    pub rates: [f64; 8],
}

fn decode(raw: &Raw, is_per_die: bool) -> (u32, [U32; 8]) {
    if is_per_die {
        let body: &DieBody = raw.body();
        (raw.part().into(), zerocopy::transmute!([body.received, body.sent]))
    } else {
        let body: &Body = raw.body();
        (body.die.get().into(), body.bytes)
    }
}

fn read(input: SiteReader) -> OrAbsent<Vec<SioSample>> {
    let is_per_die = super::is_per_die(input.site);
    let counts = super::records(input, TYPE, |time, raw| (time, raw.ticks.get(), decode(raw, is_per_die)))?;
    let mut periods = Periods::new();
    let samples = counts.into_iter().filter_map(|(time, ticks, (die, bytes))| {
        // Whole nanoseconds would be too coarse for the shortest periods.
        let seconds = periods.until(die, ticks as i64) as f64 / (input.site.clock.mhz() * 1e6);
        (seconds > 0.0).then(|| SioSample { time, die, rates: bytes.map(|bytes| f64::from(bytes.get()) / seconds) })
    });
    input.captured(super::STREAM, some(samples.collect(), ONE_SAMPLE)?, |sample| sample.time)
}
