//! `npuprof bundle`: one archive with everything support needs to look at a performance problem.

mod archive;
mod atc;
mod contents;
mod file_bytes;
mod fusion;
mod gather;
mod logs;
mod machine;
mod manifest;
mod onnx;
mod replace;
mod steps;
mod summary;
mod verify;

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::archive::Destination;

/// What parses files from elsewhere, for the fuzz target.
pub mod parsers {
    pub use crate::fusion::FusionCounts;
    pub use crate::logs::first_errors;
    pub use crate::onnx::external_files;
    pub use crate::summary::verified;
    pub use crate::verify::verify_tar;
}

const SCRATCH_PREFIX: &str = ".npuprof-bundle-";

/// Pack logs, models and a profile into one archive for support
#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("job").required(true).multiple(true))]
pub struct BundleArgs {
    /// Run this ATC conversion with debug logging, and take its log, fusion results and models
    #[arg(long, value_name = "CMD", group = "job", value_parser = CommandLine::parse)]
    atc: Option<CommandLine>,
    /// Run this inference command twice: for its log, then under the profiler
    #[arg(long, value_name = "CMD", group = "job", value_parser = CommandLine::parse)]
    run: Option<CommandLine>,
    /// Take the captures in or under this folder
    #[arg(long, value_name = "DIR", group = "job", value_parser = existing_folder)]
    profile: Option<PathBuf>,
    /// Take this model, with its external weights if it is ONNX; may be repeated
    #[arg(long, value_name = "FILE", group = "job")]
    model: Vec<PathBuf>,
    /// Leave out all models and weights
    #[arg(long)]
    no_models: bool,
    /// The archive, FILE.tar.gz or FILE.tar.zst [default: npuprof-bundle-<time>.tar.gz]
    #[arg(short, long, value_name = "FILE", value_parser = Destination::parse)]
    output: Option<Destination>,
    /// Check a bundle against its manifest and list its contents
    #[arg(long, value_name = "FILE", group = "job")]
    #[arg(conflicts_with_all = ["atc", "run", "profile", "model", "no_models", "output"])]
    verify: Option<PathBuf>,
}

/// Makes or verifies a bundle and returns the exit code. `npuprof` is the command that profiles and reports.
pub fn run(args: BundleArgs, npuprof: &[OsString]) -> anyhow::Result<u8> {
    match &args.verify {
        Some(bundle) => check(bundle),
        None => make(&args, npuprof).map(|()| 0),
    }
}

fn make(args: &BundleArgs, npuprof: &[OsString]) -> anyhow::Result<()> {
    let default_name = jiff::Zoned::now().strftime("npuprof-bundle-%Y%m%d-%H%M%S.tar.gz").to_string();
    let destination = args.output.clone().map_or_else(|| Destination::parse(&default_name), Ok);
    let destination = destination.map_err(anyhow::Error::msg)?;
    let cannot_write = || format!("cannot write {}; choose another place with -o", destination.path.display());
    anyhow::ensure!(!destination.path.is_dir(), "{}: it is a folder", cannot_write());
    let earlier = replace::Earlier::at(&destination.path, args)?;
    // Beside the archive, because debug logs and captures outgrow /tmp and the archive must be renamed into place.
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(destination.directory());
    let scratch = scratch.with_context(cannot_write)?;

    let (contents, mut manifest) = gather::gather(args, npuprof, scratch.path())?;
    anyhow::ensure!(contents.iter().next().is_some(), "nothing to bundle:\n{}", summary::missing(&manifest).trim_end());

    let mut write = || {
        earlier.allows(&contents)?;
        // The umask decides who may read it, as for any output.
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(scratch.path())?;
        destination.write(file.as_file(), &contents, &mut manifest)?;
        anyhow::Ok(file.persist(&destination.path)?.metadata()?.len())
    };
    match write() {
        Ok(size) => print(&summary::made(&destination.path, size, &manifest)),
        Err(error) if error.is::<npuprof_base::Error>() && args.run.is_none() && args.atc.is_none() => Err(error),
        Err(error) if manifest.steps.is_empty() => Err(error.context(cannot_write())),
        // Logs and captures can take hours to make again.
        Err(error) => Err(error.context(format!(
            "{} (logs and captures are kept in {})",
            cannot_write(),
            scratch.keep().display()
        ))),
    }
}

fn check(bundle: &Path) -> anyhow::Result<u8> {
    let verdict = verify::verify(bundle).with_context(|| bundle.display().to_string())?;
    print(&summary::verified(bundle, &verdict))?;
    Ok(u8::from(!verdict.problems.is_empty()))
}

fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A command split into words by the shell's quoting rules. No shell runs it.
#[derive(Clone)]
struct CommandLine(Vec<String>);

impl CommandLine {
    fn parse(text: &str) -> Result<Self, String> {
        // shlex would make an empty word of a backslash and newline between indented lines.
        let words = shlex::split(&text.replace("\\\n", "")).ok_or("a quote is not closed")?;
        let program = words.first().ok_or("the command is empty")?;
        if program.split_once('=').is_some_and(|(name, _)| !name.contains('/')) {
            return Err(format!("no shell runs the command; write `env {program} ...`"));
        }
        match words.iter().find(|word| ["|", "||", "&&", "&", ";", "<", ">", ">>", "2>&1"].contains(&word.as_str())) {
            Some(operator) => Err(format!("no shell runs the command, so `{operator}` has no meaning; use a script")),
            None => Ok(Self(words)),
        }
    }
}

fn existing_folder(text: &str) -> Result<PathBuf, String> {
    std::fs::read_dir(text).map(|_| text.into()).map_err(|error| error.to_string())
}
