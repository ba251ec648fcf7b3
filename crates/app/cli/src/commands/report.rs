//! `npuprof report`.

use std::fs;
use std::path::PathBuf;

use indicatif::HumanBytes;
use npuprof_base::Error;
use npuprof_insight::{Detail, Report, Selection};

use super::ranks::{FilterArgs, LoadArgs};
use crate::args::InputArgs;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  npuprof report ./profiles
  npuprof report ./profiles --step 5-8 -o slow-steps.html";

/// Write one HTML file that shows where the time went, and works offline
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// The file to write [default: DIR/npuprof_report.html]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    load: LoadArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (root, selection) = (args.input.path(), Selection::from(args.filter));
    let inputs = selection.find(root)?;
    let (report, code) =
        args.load.reduce(&inputs, Detail::All, |rank| Report::of(rank, &selection, inputs.len()), Report::merge)?;
    // A capture with no kernels still gets a report, for its health.
    let is_filtered = selection != Selection::default();
    if is_filtered {
        report.check(root)?;
    }
    let folder = root.canonicalize().unwrap_or_else(|_| root.into());
    let html = report.html(&folder.file_name().unwrap_or_default().to_string_lossy(), &inputs, is_filtered);
    deliver(&html, args.out.unwrap_or_else(|| root.into()), &npuprof_input::Input::find(root)?)?;
    Ok(code)
}

/// Writes the page to a file, into a folder, or to a stream such as `/dev/stdout`.
fn deliver(html: &str, mut path: PathBuf, inputs: &[npuprof_input::Input]) -> Result<(), Error> {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        path.push("npuprof_report.html");
    }
    if fs::metadata(&path).is_ok_and(|status| !status.is_file()) {
        return fs::write(&path, html).map_err(|cause| Error::Write { path, cause });
    }
    npuprof_export::write_page(&path, html, inputs, &terminal::interruptible())?;
    terminal::print(format_args!("{}: {}", path.display(), HumanBytes(html.len() as u64))).ok();
    Ok(())
}
