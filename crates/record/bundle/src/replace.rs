//! The rule for outputs, for a bundle: a file that cannot be made again is never replaced.

use std::fs;
use std::path::Path;

use npuprof_base::Error;

use crate::atc::Atc;
use crate::contents::{Contents, Source};
use crate::manifest::FileEntry;
use crate::{BundleArgs, verify};

/// The files of an earlier bundle that the new one must have in order to take its place.
pub struct Earlier<'a> {
    path: &'a Path,
    needed: Vec<FileEntry>,
}

impl<'a> Earlier<'a> {
    /// Fails if it is clear before any step has run that the file at `path` must stay.
    pub fn at(path: &'a Path, args: &BundleArgs) -> Result<Self, Error> {
        let mut earlier = Self { path, needed: Vec::new() };
        if !fs::metadata(path).is_ok_and(|status| status.is_file() && status.len() > 0) {
            return Ok(earlier);
        }
        let intact = verify::verify(path).ok().filter(|verdict| verdict.problems.is_empty());
        let verdict = intact.ok_or_else(|| earlier.kept("it is not a bundle as npuprof wrote it".into()))?;
        let conversion = args.atc.as_ref().map(|command| Atc::with_debug_log(&command.0));
        let repeats_conversion =
            conversion.is_some_and(|atc| verdict.commands.iter().any(|then| then[..] == atc.words()[..]));
        for file in verdict.files {
            let is_of_conversion = file.path == "logs/atc.log" || file.path.starts_with("atc");
            if file.path == "logs/inference.log"
                || file.path.starts_with("run")
                || is_of_conversion && !repeats_conversion
            {
                return Err(earlier.kept(format!("it holds {}, the record of an earlier run", file.path)));
            }
            if file.path.starts_with("profile") && !is_derived(&file.path)
                || file.path.starts_with("models") && !repeats_conversion
            {
                earlier.needed.push(file);
            }
        }
        Ok(earlier)
    }

    pub fn allows(&self, contents: &Contents) -> Result<(), Error> {
        let size = |source: &Source| match source {
            Source::File(path) => fs::metadata(path).map_or(0, |status| status.len()),
            Source::Bytes(bytes) => bytes.len() as u64,
        };
        match self.needed.iter().find(|file| contents.get(&file.path).is_none_or(|now| size(now) < file.size)) {
            Some(file) => Err(self.kept(format!("it holds {}, which the new bundle lacks", file.path))),
            None => Ok(()),
        }
    }

    fn kept(&self, cause: String) -> Error {
        Error::Kept { path: self.path.into(), cause }
    }
}

/// Whether each export gives it a new name or size.
fn is_derived(path: &str) -> bool {
    ["/mindstudio_profiler_output/", "/msprof_", "/capture_health.json"].iter().any(|part| path.contains(part))
}
