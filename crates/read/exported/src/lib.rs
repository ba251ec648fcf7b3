//! What the importers share: how files are opened, and how CANN's tasks, calls and collectives become the model's.

#![forbid(unsafe_code)]

mod calls;
mod collectives;
pub mod file;
mod host;
mod transfers;
mod work;

use npuprof_format::chip;
use npuprof_model::{Hardware, Nanos, Quantity, Series};

pub use self::calls::Calls;
pub use self::collectives::{group_digits, name_collective, set_group};
pub use self::host::{call_kind, collection_kind, is_backward, python_kind};
pub use self::transfers::{Links, Movement, SLACK, Transfer, add_transfers};
pub use self::work::{Work, core_of};

/// An id of a call, graph, task or rank. CANN writes -1 or 2³² − 1 where there is none.
#[inline]
pub fn id(number: i64) -> Option<u32> {
    u32::try_from(number).ok().filter(|&id| id != u32::MAX)
}

/// A text of CANN's, which writes a word where it has none.
pub fn recorded(text: &str) -> Option<&str> {
    Some(text).filter(|text| !matches!(*text, "" | "N/A" | "INVALID_TYPE"))
}

/// Adds samples to the series of their quantity, which is begun if it is new.
pub fn add_points(all: &mut Vec<Series>, quantity: Quantity, points: impl IntoIterator<Item = (Nanos, f64)>) {
    let place = all.iter().position(|series| series.quantity == quantity).unwrap_or_else(|| {
        all.push(Series { quantity, points: Vec::new() });
        all.len() - 1
    });
    all[place].points.extend(points);
}

/// What is known of an Ascend chip from its name and from the highest clock among a device's series.
pub fn hardware(name: Option<&str>, series: &[Series]) -> Hardware {
    let clocks = series.iter().filter(|series| series.quantity == Quantity::Frequency);
    let mhz = clocks.flat_map(|series| &series.points).map(|&(_, mhz)| mhz).reduce(f64::max);
    hardware_with(chip::peaks(name, None, mhz, None))
}

pub fn hardware_with(peaks: chip::Peaks) -> Hardware {
    Hardware {
        name: peaks.name,
        cube_cores: peaks.cube_cores,
        mhz: peaks.mhz,
        peak_flops: peaks.flops,
        peak_bandwidth: peaks.bandwidth,
    }
}
