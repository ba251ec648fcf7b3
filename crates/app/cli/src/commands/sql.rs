//! `npuprof sql`.

use std::ffi::OsString;
use std::io::{self, BufWriter, Seek};
use std::path::PathBuf;

use anyhow::anyhow;
use npuprof_answers::text::{Format, Records};
use npuprof_answers::views::VIEWS;
use npuprof_answers::{Database, SqlError};
use npuprof_base::Ids;

use super::options::{FormatArgs, PreparationArgs};
use super::ranks;
use crate::args::LoadArgs;
use crate::{exit, terminal};

/// A longer answer in JSON waits in a temporary file.
const HELD_IN_MEMORY: usize = 16 << 20;

const EXAMPLES: &str = "\
Examples:
  npuprof sql ./profiles \"SELECT type, count(*), sum(duration_ns) FROM kernels GROUP BY 1 ORDER BY 3 DESC\"
  npuprof sql ./profiles \"SELECT * FROM steps WHERE idle_ns > computing_ns\" --csv";

/// Query kernels, operators, modules, steps and more with SQLite's SQL, across ranks
#[derive(clap::Args)]
#[command(after_help = help(), override_usage = "npuprof sql [OPTIONS] <PATH>... <QUERY>")]
pub struct Args {
    /// Profiles, exported files, archives or folders above some, and last one SELECT statement
    #[arg(value_name = "PATH|QUERY", required = true)]
    words: Vec<OsString>,
    /// Read only these ranks, such as 3 or 0,4-7
    #[arg(long, value_name = "LIST")]
    rank: Option<Ids>,
    #[command(flatten)]
    preparation: PreparationArgs,
    #[command(flatten)]
    output: FormatArgs,
    #[command(flatten)]
    load: LoadArgs,
}

fn help() -> String {
    let views: String = VIEWS.iter().map(|view| format!("  {}\n", view.outline())).collect();
    format!("Views, with times in nanoseconds:\n{views}\n{EXAMPLES}")
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let [ref paths @ .., ref query] = args.words[..] else { unreachable!("clap requires a value") };
    let paths: Vec<_> = paths.iter().map(PathBuf::from).collect();
    if paths.is_empty() {
        return Err(exit::usage("give a profile or a folder, and then the query in quotes"));
    }
    let database = Database::new(&query.to_string_lossy())
        .map_err(|error| if matches!(error, SqlError::Query { .. }) { exit::usage(error) } else { error.into() })?;
    let inputs = ranks::find(&paths, args.rank.as_ref(), true)?;
    let code = args.load.each(&inputs, database.needs(), &args.preparation.into(), |trace| Ok(database.add(trace)?))?;
    match args.output.format() {
        Format::Json => print_when_whole(database)?,
        _ => print_as_it_runs(database, &args.output)?,
    }
    Ok(code)
}

/// A query can fail at any row, and with `--json` stdout must then hold the error and nothing else.
fn print_when_whole(database: Database) -> anyhow::Result<()> {
    let mut held = BufWriter::new(tempfile::spooled_tempfile(HELD_IN_MEMORY));
    database.answer(Records::new(Format::Json, &mut held)).map_err(|error| match error {
        SqlError::Write(cause) => {
            anyhow!("cannot hold the answer: {cause}\n  help: set TMPDIR to a folder with more room, or use --csv")
        }
        error => error.into(),
    })?;
    let mut held = held.into_inner()?;
    held.rewind()?;
    terminal::stream(|out| io::copy(&mut held, out).map(drop))
}

/// A query that fails leaves whole rows, so a reader such as `head` need not wait for the last.
fn print_as_it_runs(database: Database, output: &FormatArgs) -> anyhow::Result<()> {
    let mut answered = Ok(());
    output.print_rows(|records| match database.answer(records) {
        Err(SqlError::Write(error)) => Err(error),
        other => {
            answered = other;
            Ok(())
        }
    })?;
    Ok(answered?)
}
