//! Captures and PyTorch profiles as Perfetto traces and Parquet files, and timelines cut to size.

#![forbid(unsafe_code)]

mod cut;
mod parquet;
mod perfetto;

use npuprof_base::{Error, Progress};
use npuprof_input::Input;
use npuprof_insight::Preparation;
use npuprof_model::{Needs, Trace};
use npuprof_raw::Raw;
use npuprof_sink::{Views, Wanted};

pub use self::cut::{Cut, Cutting};
pub use self::parquet::Parquet;
pub use self::perfetto::Perfetto;

fn load(input: &Input, needs: Needs, progress: &Progress) -> Result<(Raw, Trace), Error> {
    let raw = Raw::load(input.raw_folder().unwrap_or(&input.path), npuprof_torch::Detail::All, progress)?;
    let mut trace = raw.trace(input.id(), needs);
    Preparation::default().apply(&mut trace)?;
    Ok((raw, trace))
}

/// The tables and lanes that the vendor's tools would write for this kind of folder.
fn views(rank: &Raw, wanted: Wanted) -> Views<'_> {
    rank.torch().map_or_else(
        || npuprof_export::views(rank.profile(), wanted),
        |torch| npuprof_torch_export::views(torch, wanted),
    )
}
