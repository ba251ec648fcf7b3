//! The launcher: runs an application, or watches the system, and leaves captures.
//!
//! On an Ascend machine a collector inside the application writes them, and the launcher only configures it. What no
//! such collector records, the launcher writes to a capture of its own.

mod application;
mod configure;
mod dynamic;
mod error;
mod launch;
mod options;
mod orphans;
mod outcome;
mod output;
mod own_capture;
mod plan;
mod rules;
mod signals;
pub mod supervisor;
mod system;

use std::ffi::OsString;

use npuprof_collect::driver::{Driver, DriverError};

pub use error::{LaunchError, say, warn};
pub use options::ExportType;
pub use outcome::CollectionOutcome;

use crate::application::Application;
use crate::error::Result;
use crate::options::{Given, Options};
use crate::plan::Plan;
use crate::rules::Mode;

/// A command line that collects.
pub struct Request {
    options: Options,
    given: Given,
}

impl Request {
    /// `args` is without the name of the program.
    pub fn parse(args: Vec<OsString>) -> std::result::Result<Self, clap::Error> {
        Options::from_args(args).map(|(options, given)| Self { options, given })
    }

    /// The reference of the collection options.
    pub fn help() -> String {
        Options::help()
    }

    pub fn export_type(&self) -> ExportType {
        self.options.general.export_type
    }

    pub fn allows_partial(&self) -> bool {
        self.options.general.allow_partial
    }

    pub fn run(&self) -> Result<CollectionOutcome> {
        let mode = rules::check(&self.options, &self.given)?;
        let application = Application::from_options(&self.options)?;
        let plan = Plan::new(&self.options, &self.given, mode, application.as_ref(), find_driver()?)?;
        match (mode, application) {
            (Mode::Application, Some(application)) => launch::run(&plan, application),
            _ if plan.dry_run => plan.print(None),
            (Mode::Attach, _) => dynamic::attach(&plan, &self.options.app.pid),
            _ => system::run(&plan),
        }
    }
}

/// `None` on a machine without an NPU. One that is there but unusable is an error, not a laptop.
fn find_driver() -> Result<Option<&'static Driver>> {
    match Driver::load() {
        Ok(driver) => Ok(Some(driver)),
        Err(DriverError::Absent(_)) => Ok(None),
        Err(unknown @ DriverError::UnknownChip(_)) => {
            Err(LaunchError::failed(unknown, "collect with msprof, or try a newer npuprof"))
        }
        Err(failed) => Err(LaunchError::explained(failed)),
    }
}
