//! Captures and PyTorch profiles as Perfetto traces and Parquet files, and timelines cut to size.

#![forbid(unsafe_code)]

mod cut;
mod parquet;
mod perfetto;

use npuprof_insight::Rank;
use npuprof_sink::{Views, Wanted};

pub use self::cut::{Cut, Cutting};
pub use self::parquet::Parquet;
pub use self::perfetto::Perfetto;

/// The tables and lanes that the vendor's tools would write for this kind of folder.
fn views(rank: &Rank, wanted: Wanted) -> Views<'_> {
    rank.torch().map_or_else(
        || npuprof_export::views(rank.profile(), wanted),
        |torch| npuprof_torch_export::views(torch, wanted),
    )
}
