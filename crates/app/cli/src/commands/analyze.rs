//! `npuprof analyze`, also spelled `--analyze=on`.

use clap::ValueEnum;
use npuprof_base::{Error, Progress};
use npuprof_capture::{LoadOptions, Profile};
use npuprof_comm_analysis::{Analysis, analyse, tables, write_communication, write_matrix};
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::{Delivery, DeliveryPlan, ExportOutcome, ForeignFiles, fingerprint};
use npuprof_format::layout::Capture;
use npuprof_input::Captures;

use crate::args::{ClearArgs, InputArgs};
use crate::batch::BatchArgs;

const HEALTH: &str = "analyze/capture_health.json";
const EXAMPLES: &str = "\
Examples:
  npuprof analyze ./PROF_0001                        Both documents and the database, in PROF_0001/analyze
  npuprof analyze -dir ./run -r communication_matrix
  npuprof --analyze=on --output=./PROF_0001 --type=db";

/// Write the times, bandwidths and links of each collective
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// The documents to write, with commas between
    #[arg(
        short,
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "communication,communication_matrix"
    )]
    rule: Vec<Rule>,
    /// text (with the database) or db
    #[arg(long = "type", value_name = "TYPE", value_parser = ["text", "db"], hide_possible_values = true)]
    kind: Option<String>,
    #[command(flatten)]
    clear: ClearArgs,
    #[command(flatten)]
    batch: BatchArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Rule {
    /// Times, and bandwidth by kind of link
    Communication,
    /// Traffic from rank to rank
    CommunicationMatrix,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let documents = if args.kind.as_deref() == Some("db") { Vec::new() } else { args.rule };
    args.batch.run(&Analyze { documents, clear: args.clear.is_on() }, args.input.path())
}

#[derive(Hash)]
struct Analyze {
    documents: Vec<Rule>,
    clear: bool,
}

impl Work for Analyze {
    type Input = Captures;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error> {
        let capture = Capture::open(&job.input)?;
        let folders = Capture::folder_paths(&capture.path)?;
        let plan = DeliveryPlan {
            health_files: &[HEALTH],
            raw_data: &folders,
            fingerprint: Some(fingerprint(&folders, self)),
            foreign_files: ForeignFiles::Vendors,
        };
        let outcome = plan.deliver(job, progress, |delivery| {
            let profile =
                Profile::read(capture, &LoadOptions { progress: progress.clone(), ..LoadOptions::default() })?;
            self.write(&profile, delivery)?;
            Ok(profile.health.report())
        })?;
        if self.clear {
            npuprof_export::clear(&folders, &outcome.health)?;
        }
        Ok(outcome)
    }
}

impl Analyze {
    /// Ranks give their collectives the same names, so each device after the first has files of its own.
    fn write(&self, profile: &Profile, delivery: &Delivery) -> Result<(), Error> {
        let mut is_first = true;
        for device in &profile.devices {
            let analyses = analyse(profile, device);
            if !analyses.is_empty() {
                let suffix = if is_first { String::new() } else { format!("_device_{}", device.id) };
                self.write_device(profile, &analyses, &suffix, delivery)?;
                is_first = false;
            }
        }
        if is_first {
            let why = match profile.devices.iter().any(|device| device.comm.all().next().is_some()) {
                true => "the transfers of its collectives were not described; collect with --task-time=l1",
                false => "no collective ran in it; they are collected with --hccl=on and --task-time=l1",
            };
            profile.health.absent("communication analysis", why);
        }
        Ok(())
    }

    fn write_device(
        &self,
        profile: &Profile,
        analyses: &[Analysis],
        suffix: &str,
        delivery: &Delivery,
    ) -> Result<(), Error> {
        if self.documents.contains(&Rule::Communication) {
            let name = format!("analyze/communication{suffix}.json");
            delivery.staging.write(&name, |file| write_communication(analyses, file))?;
        }
        if self.documents.contains(&Rule::CommunicationMatrix) {
            let name = format!("analyze/communication_matrix{suffix}.json");
            delivery.staging.write(&name, |file| write_matrix(analyses, file))?;
        }
        delivery.database(&format!("analyze/communication_analyzer{suffix}.db"), &tables(analyses), &profile.strings)
    }
}
