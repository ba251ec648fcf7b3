//! The procedure: convert, run, profile, report, and find the files that each of these leaves.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use npuprof_format::layout;

use crate::atc::{self, Atc};
use crate::contents::{Contents, file_name};
use crate::fusion::FusionCounts;
use crate::manifest::{self, Manifest};
use crate::steps::{Logging, Runner};
use crate::{BundleArgs, machine};

const SKIPPED: &str = "skipped after an interrupt";

pub fn gather(args: &BundleArgs, npuprof: &[OsString], scratch: &Path) -> io::Result<(Contents, Manifest)> {
    let manifest = Manifest {
        schema_version: manifest::SCHEMA_VERSION,
        created: format!("{:.0}", jiff::Timestamp::now()),
        versions: machine::versions(),
        environment: machine::environment(),
        ..Manifest::default()
    };
    let mut runner = Runner::new(scratch, manifest)?;
    let mut models = Vec::new();
    match &args.atc {
        Some(command) => models = convert(&mut runner, &Atc::with_debug_log(&command.0), !args.no_models),
        None => runner.manifest.lacks("ATC's log and fusion results", "no --atc was given"),
    }
    match &args.run {
        Some(command) => infer(&mut runner, npuprof, &command.0),
        None => runner.manifest.lacks("the inference log", "no --run was given"),
    }
    match &args.profile {
        Some(dir) => take_profile(&mut runner, npuprof, dir),
        None if args.run.is_none() => runner.manifest.lacks("a profile", "neither --run nor --profile was given"),
        None => {}
    }

    let Runner { mut contents, mut manifest, .. } = runner;
    if args.no_models {
        manifest.lacks("models", "left out with --no-models");
    } else if args.atc.is_none() && args.model.is_empty() {
        manifest.lacks("models", "neither --atc nor --model was given");
    } else {
        models.iter().chain(&args.model).for_each(|model| contents.add_model(model, &mut manifest));
    }
    Ok((contents, manifest))
}

/// Runs ATC and returns the models that it read and wrote.
fn convert(runner: &mut Runner<'_>, atc: &Atc, with_models: bool) -> Vec<PathBuf> {
    let (old_results, old_models) = (atc::fusion_results(), atc.offline_models());
    runner.run("atc", atc.words(), Logging::Debug);
    let Runner { contents, manifest, scratch, .. } = runner;

    let results = atc::fusion_results().changed_since(&old_results);
    let mut counts = FusionCounts::default();
    for (index, result) in results.iter().enumerate() {
        // Inference that compiles a graph writes the same file again.
        let copy = scratch.join(format!("fusion-{index}"));
        let read = fs::copy(result, &copy).and_then(|_| {
            contents.add_file("atc", &file_name(result), &copy, manifest);
            Ok(counts.read(BufReader::new(File::open(&copy)?))?)
        });
        if let Err(error) = read {
            manifest.lacks(format!("a full summary of {}", result.display()), error);
        }
    }
    if results.is_empty() {
        manifest.lacks("fusion_result.json", "this conversion wrote none");
    } else {
        manifest.fusion = Some(counts.summary());
    }
    if !with_models {
        return Vec::new();
    }

    let mut models = atc.offline_models().changed_since(&old_models);
    match models.first() {
        None if atc.value("output").is_none() => manifest.lacks("the OM file", "no --output among ATC's arguments"),
        None => manifest.lacks("the OM file", "this conversion wrote none; add an earlier one with --model"),
        Some(model) if atc.value("external_weight").is_some_and(|value| value != "0") => {
            contents.add_tree("models/weight", &model.with_file_name("weight"), manifest);
        }
        Some(_) => {}
    }
    if atc.value("model").is_none() {
        manifest.lacks("the source model", "no --model among ATC's arguments; name it with bundle's own --model");
    }
    models.extend(["model", "weight"].iter().filter_map(|flag| atc.value(flag)).map(PathBuf::from));
    models
}

fn infer(runner: &mut Runner<'_>, npuprof: &[OsString], command: &[String]) {
    if runner.interrupted() {
        runner.manifest.lacks("the inference log", SKIPPED);
    } else {
        runner.run("inference", command, Logging::Info);
    }
    if runner.interrupted() {
        return runner.manifest.lacks("the profile of --run", SKIPPED);
    }
    let output = runner.scratch.join("run");
    let mut words = [npuprof, &["--output".into(), output.clone().into(), "--".into()]].concat();
    words.extend(command.iter().map(OsString::from));
    runner.run("profiler", &words, Logging::Quiet);
    if captures(&output).is_empty() {
        return runner.manifest.lacks("the profile of --run", "nothing was captured; see logs/profiler.log");
    }
    runner.contents.add_tree("run", &output, &mut runner.manifest);
    report(runner, npuprof, &output, "report");
}

fn take_profile(runner: &mut Runner<'_>, npuprof: &[OsString], dir: &Path) {
    let root = fs::canonicalize(dir).unwrap_or_else(|_| dir.into());
    let found = captures(&root);
    if found.is_empty() {
        return runner.manifest.lacks(format!("a profile from {}", dir.display()), "no capture in or under it");
    }
    for capture in &found {
        let name = match capture.strip_prefix(&root) {
            Ok(relative) if relative != "" => relative.to_string_lossy().into_owned(),
            _ => file_name(capture),
        };
        runner.contents.add_tree(&format!("profile/{name}"), capture, &mut runner.manifest);
    }
    let is_exported = |capture: &PathBuf| {
        ["mindstudio_profiler_output", "ASCEND_PROFILER_OUTPUT"].iter().any(|name| capture.join(name).is_dir())
    };
    if !found.iter().all(is_exported) {
        // Into the bundle only: the user's folder stays as it is.
        let output = runner.scratch.join("export");
        runner.run("export", &command(npuprof, "export", &root, &output), Logging::Quiet);
        if output.is_dir() {
            runner.contents.add_tree("export", &output, &mut runner.manifest);
        } else {
            runner.manifest.lacks(format!("the export of {}", dir.display()), "it failed; see logs/export.log");
        }
    }
    let name = if runner.manifest.steps.iter().any(|step| step.name == "report") { "report-profile" } else { "report" };
    report(runner, npuprof, &root, name);
}

fn report(runner: &mut Runner<'_>, npuprof: &[OsString], dir: &Path, step: &str) {
    let name = format!("{step}.html");
    let file = runner.scratch.join(&name);
    runner.run(step, &command(npuprof, "report", dir, &file), Logging::Quiet);
    if file.is_file() {
        runner.contents.add_own(&name, file);
    } else {
        runner.manifest.lacks(name, format!("it could not be made; see logs/{step}.log"));
    }
}

/// A damaged capture is what support may be asked about, so it does not make the step a failure.
fn command(npuprof: &[OsString], verb: &str, input: &Path, output: &Path) -> Vec<OsString> {
    [npuprof, &[verb.into(), input.into(), "-o".into(), output.into(), "--allow-partial".into()]].concat()
}

/// Only these are taken from a folder: the rest of it may be anything of the user's.
fn captures(dir: &Path) -> Vec<PathBuf> {
    let from_pytorch = |path: &Path| path.join("FRAMEWORK").is_dir() || file_name(path).ends_with("_ascend_pt");
    layout::find_folders(dir, &|path| layout::is_capture(path) || from_pytorch(path)).unwrap_or_default()
}
