//! Everything that the commands make of a capture. Each JSON file must parse.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use npuprof_answers::Database;
use npuprof_answers::text::{self, Format, Records};
use npuprof_answers::views::VIEWS;
use npuprof_base::Progress;
use npuprof_capture::{LoadOptions, Profile};
use npuprof_comm_analysis::{analyse, write_communication, write_matrix};
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::{Export, Parsed};
use npuprof_format::layout::find_captures;
use npuprof_input::Budget;
use npuprof_input::Input;
use npuprof_input::InputKind;
use npuprof_insight::diff::{Run, Sampling};
use npuprof_insight::{self as insight, By, Diff, Selection, Summary, Top};
use npuprof_model::Needs;
use npuprof_perfetto::TraceFile;
use npuprof_query::{DataType, Listing, Question, Which};
use npuprof_report::Report;
use npuprof_sink::Wanted;
use npuprof_torch_export::Analysis;
use serde_json::value::RawValue;

use crate::seeds::files_under;

fn one_thread() -> Budget {
    Budget { threads: Some(NonZeroUsize::MIN), memory: Some(u64::MAX), ..Budget::default() }
}

fn assert_json(bytes: &[u8]) {
    serde_json::from_slice::<&RawValue>(bytes).unwrap();
}

fn run<W: Work>(work: &W, input: &Path, out: &Path) {
    let jobs: Vec<_> = W::Input::find(input)
        .into_iter()
        .flat_map(|folders| folders.readable)
        .map(|path| ExportJob::new(input, path, Some(out), true))
        .collect();
    work.run_all(&one_thread(), &jobs, &Progress::default(), |_, _| {});
    for path in files_under(out).iter().filter(|path| path.extension().is_some_and(|extension| extension == "json")) {
        assert_json(&fs::read(path).unwrap());
    }
}

pub fn export(input: &Path, out: &Path) {
    run(&Export::usual(false, None), input, out);
}

pub fn torch(input: &Path, out: &Path) {
    run(&Analysis { database_only: Some(false), compat: None, ..Analysis::default() }, input, out);
}

/// An export, and the analysis of communication.
pub fn analyze(input: &Path, out: &Path) {
    export(input, out);
    for profile in find_captures(input).unwrap().iter().flat_map(|path| Profile::load(path, &LoadOptions::default())) {
        for analyses in profile.devices.iter().map(|device| analyse(&profile, device)) {
            let (mut times, mut matrix) = (Vec::new(), Vec::new());
            write_communication(&analyses, &mut times).unwrap();
            write_matrix(&analyses, &mut matrix).unwrap();
            [times, matrix].iter().for_each(|document| assert_json(document));
        }
    }
}

/// An export, and every type of query.
pub fn query(input: &Path, out: &Path) {
    export(input, out);
    let Ok(job) = npuprof_query::QueryJob::open(input, one_thread(), &Progress::default()) else { return };
    Listing::of(&job).json();
    for (data_type, ..) in DataType::ALL {
        for rank in [Which::All, Which::One(0)] {
            let first = Some(Which::One(1));
            Question { data_type, rank, model: first, iteration: first }.answer(&job, out).ok();
        }
    }
}

/// Parquet, Perfetto and folded stacks, from the trace and from the vendor's views.
fn other_formats(input: &Input, out: &Path) {
    let (progress, file) = (Progress::default(), || fs::File::create(out.join("file")).unwrap());
    let parsed = Parsed::of_input(input, Needs::ALL, &progress);
    let (Ok(trace), Ok(raw)) = (parsed.trace(), parsed.raw()) else { return };
    let (mut lanes, mut tables) =
        (npuprof_perfetto::lanes(trace), Vec::from_iter(VIEWS.iter().map(|view| view.table(trace))));
    if let Some(raw) = raw {
        let views = match raw.torch() {
            Some(torch) => npuprof_torch_export::views(torch, Wanted::ALL),
            None => npuprof_export::views(raw.profile(), Wanted::ALL),
        };
        lanes.extend(views.lanes);
        tables.extend(views.summaries);
    }
    TraceFile::new(file()).add("", &lanes, &trace.strings, &progress).unwrap();
    tables.iter().for_each(|table| npuprof_columnar::parquet::write(table, &trace.strings, &progress, file()).unwrap());
    npuprof_folded::write(trace, None, |_, _| true, &mut Vec::new()).unwrap();
}

/// Everything that is made from loaded ranks.
pub fn answers(input: &Path, out: &Path) {
    let (inputs, by) = (Input::find(input).unwrap_or_default(), By::Shape);
    inputs.iter().for_each(|input| other_formats(input, out));
    let question = insight::Question { by: Some(by), sampling: Sampling::All, ..insight::Question::default() };
    let database = Database::new("SELECT count(*) FROM kernels, steps UNION SELECT count(*) FROM markers, collectives");
    let (database, mut summary, mut report) = (database.unwrap(), Summary::default(), Report::default());
    for mut trace in inputs.iter().flat_map(|one| one.load(Needs::ALL, &Progress::default())) {
        question.preparation.apply(&mut trace).unwrap();
        summary.merge(Summary::of(&trace, &question));
        report.merge(Report::of(&trace, &question, inputs.len()));
        database.add(&trace).unwrap();
    }
    database.answer(Records::new(Format::Json, &mut Vec::new())).unwrap();
    report.html("fuzz", &inputs.iter().map(Input::id).collect::<Vec<_>>(), &Selection::default());
    if summary.check(input).is_ok() {
        text::top::text(&Top::new(&summary, by), "fuzz", None);
        let run = Run::of(&summary, by);
        if let Ok(diff) = Diff::new([&run; 2], by, &Selection::default()) {
            text::diff::text(&diff, [input; 2], None);
        }
    }
}
