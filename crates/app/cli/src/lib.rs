//! The `npuprof` command. This is a library only so that the Python package can carry the same command.

#![doc(hidden)]

mod args;
mod batch;
mod commands;
mod exit;
mod manual;
mod outcomes;
mod place;
pub mod session;
mod spelling;
mod terminal;
mod watch;

use std::ffi::OsString;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::Command;
pub use crate::commands::ray;
use crate::spelling::Spelling;

const USAGE: &str = "\
npuprof [OPTIONS] APP [ARGS]...             collect, then export
       npuprof --export=on --output=DIR [OPTIONS]  also --parse, --query and --analyze
       npuprof <COMMAND> [OPTIONS]";

// torch_npu looks for `--type` and the words after it to learn that one export gives the database too.
const EXAMPLES: &str = "\
Options of --export=on, as for msprof (`npuprof export --help` has all):
  --output=DIR            A capture, or any folder above some
  --type=TYPE             text(which will also export the database) or db
  --summary-format=FMT    csv or json
  --model-id=N --iteration-id=N --reports=FILE --clear=on

Examples:
  npuprof demo /tmp/demo                     Try it on a simulated capture
  npuprof --export=on --output=./PROF_0001   Tables, timeline and database, as msprof writes them
  npuprof torch ./profiles                   What torch_npu's analyse() writes
  npuprof top ./profiles                     Where the time went
  npuprof --output=./prof --msproftx=on ./app

Exit codes: 0 done, 1 nothing usable, 2 wrong usage, 3 written but data was lost";

/// Collects, parses and explains profiles of Ascend NPUs
#[derive(Parser)]
#[command(name = "npuprof", version, override_usage = USAGE, after_help = EXAMPLES, max_term_width = 120)]
#[command(args_override_self = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// The words that start this command, if that takes more than the running program, as under Python.
pub static PROGRAM: std::sync::OnceLock<Vec<OsString>> = std::sync::OnceLock::new();

/// The words that start this command again.
fn own_command() -> anyhow::Result<Vec<OsString>> {
    match PROGRAM.get() {
        Some(words) => Ok(words.clone()),
        None => Ok(vec![std::env::current_exe().context("cannot tell where npuprof is installed")?.into()]),
    }
}

/// Runs a command line, given without the program's name, and returns the exit code.
pub fn run(args: Vec<OsString>) -> u8 {
    npuprof_memory::explain_exhaustion();
    let is_command = |word: &str| word == "help" || Command::has_subcommand(word);
    let wants_json =
        args.first().and_then(|word| word.to_str()).is_some_and(is_command) && args.iter().any(|word| word == "--json");
    let run = || {
        spelling::recognize(args, is_command).and_then(|spelling| match spelling {
            Spelling::Collect(args) => commands::collect::run(args),
            Spelling::Command(line) => run_command(line),
        })
    };
    let outcome = npuprof_memory::catch_exhaustion(run).unwrap_or_else(|refusal| Err(refusal.into()));
    outcome.unwrap_or_else(|error| {
        let code = exit::report(&error);
        if wants_json && code != exit::DONE {
            terminal::print(format_args!("{:#}", exit::as_json(&error, code))).ok();
        }
        code
    })
}

/// The command line, with the options of a collection in its help. Those take a while to lay out.
fn with_full_help() -> clap::Command {
    Cli::command().after_help(format!("{}\n{EXAMPLES}", npuprof_launch::Request::help()))
}

fn run_command(line: Vec<OsString>) -> anyhow::Result<u8> {
    let wants_help = line.first().is_none_or(|word| word == "help" || word.as_encoded_bytes().starts_with(b"-"));
    let cli = if wants_help { with_full_help() } else { Cli::command() };
    Cli::from_arg_matches(&cli.no_binary_name(true).bin_name("npuprof").try_get_matches_from(line)?)?.command.run()
}
