//! One module for each command: its arguments, and `run`, which returns the exit code.

mod analyze;
mod check;
pub mod collect;
mod demo;
mod diff;
mod export;
mod install;
mod memory;
mod op;
mod options;
mod query;
mod ranks;
pub mod ray;
mod report;
mod shim;
mod sql;
mod top;
mod torch;
mod view;
mod whatif;

pub use self::options::PreparationArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    Export(export::Args),
    Torch(torch::Args),
    Top(top::Args),
    Memory(memory::Args),
    Whatif(whatif::Args),
    Diff(diff::Args),
    Sql(sql::Args),
    Report(report::Args),
    View(view::Args),
    Ray(ray::Args),
    Check(check::Args),
    Import(check::ImportArgs),
    Query(query::Args),
    Analyze(analyze::Args),
    Bundle(npuprof_bundle::BundleArgs),
    Demo(demo::Args),
    Shim(shim::Args),
    Install(install::Args),
    #[command(hide = true)]
    Op(op::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Export(args) => export::run(args),
            Self::Torch(args) => torch::run(args),
            Self::Top(args) => top::run(args),
            Self::Memory(args) => memory::run(args),
            Self::Whatif(args) => whatif::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Sql(args) => sql::run(args),
            Self::Report(args) => report::run(args),
            Self::View(args) => view::run(args),
            Self::Ray(args) => ray::run(args),
            Self::Check(args) => check::run(args),
            Self::Import(args) => check::import(args),
            Self::Query(args) => query::run(args),
            Self::Analyze(args) => analyze::run(args),
            Self::Bundle(args) => npuprof_bundle::run(args, &crate::own_command()?),
            Self::Demo(args) => demo::run(args),
            Self::Shim(args) => shim::run(args),
            Self::Install(args) => install::run(args),
            Self::Op(args) => op::run(args),
        }
    }
}
