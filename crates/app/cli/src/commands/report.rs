//! `npuprof report`.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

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
    let mut path = args.out.unwrap_or_else(|| root.into());
    if path.is_dir() {
        path.push("npuprof_report.html");
    }
    // Such as /dev/stdout, which must not be replaced.
    let is_stream = fs::metadata(&path).is_ok_and(|status| !status.is_file());
    let written = if is_stream { fs::write(&path, &html) } else { write_whole(&path, &html) };
    written.map_err(|cause| Error::Write { path: path.clone(), cause })?;
    if !is_stream {
        terminal::print(format_args!("{}: {}", path.display(), HumanBytes(html.len() as u64))).ok();
    }
    Ok(code)
}

/// The file appears whole or not at all. A link to it stays a link.
fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    let progress = terminal::interruptible();
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    progress.check()?;
    file.persist(&path).map(drop).map_err(|failed| failed.error)
}
