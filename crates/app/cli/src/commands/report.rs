//! `npuprof report`.

use std::fs;
use std::path::PathBuf;

use npuprof_base::{Error, units};
use npuprof_input::Input;
use npuprof_insight::{Question, Selection};
use npuprof_model::Needs;
use npuprof_report::Report;

use super::options::{FilterArgs, PathArgs};
use super::ranks;
use crate::args::LoadArgs;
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
    input: PathArgs,
    /// The file to write [default: DIR/npuprof_report.html]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    load: LoadArgs,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (paths, question) = (args.input.paths(), Question::from(args.filter));
    let (root, selection) = (&paths[0], &question.selection);
    let inputs = ranks::find(paths, selection.ranks.as_ref(), true)?;
    let (report, code) = args.load.reduce(
        &inputs,
        Needs::ALL,
        &question.preparation,
        |trace| Report::of(trace, &question, inputs.len()),
        Report::merge,
    )?;
    // A capture with no kernels still gets a report, for its health.
    if *selection != Selection::default() {
        report.check(root)?;
    }
    let html = report.html(&args.input.title(), &inputs.iter().map(Input::id).collect::<Vec<_>>(), selection);
    let beside =
        || root.parent().filter(|_| root.is_file()).map_or(root.clone(), |folder| folder.join("npuprof_report.html"));
    deliver(&html, args.out.unwrap_or_else(beside), &Input::find_all(paths)?)?;
    Ok(code)
}

/// Writes the page to a file, into a folder, or to a stream such as `/dev/stdout`.
fn deliver(html: &str, mut path: PathBuf, inputs: &[Input]) -> Result<(), Error> {
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        path.push("npuprof_report.html");
    }
    if fs::metadata(&path).is_ok_and(|status| !status.is_file()) {
        return fs::write(&path, html).map_err(|cause| Error::Write { path, cause });
    }
    npuprof_export::write_page(&path, html, inputs, &terminal::interruptible())?;
    terminal::print(format_args!("{}: {}", path.display(), units::bytes(html.len() as i64))).ok();
    Ok(())
}
