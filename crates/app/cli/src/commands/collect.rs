//! `npuprof [options] app`, and collection without an application.

use std::ffi::OsString;

use npuprof_export::Export;
use npuprof_launch::{ExportType, LaunchError, Request};

use crate::args::{LoadArgs, compat_of_environment};
use crate::batch::BatchArgs;
use crate::{exit, terminal};

pub fn run(args: Vec<OsString>) -> anyhow::Result<u8> {
    let request = Request::parse(args)?;
    let export = Export::usual(request.export_type() == ExportType::Db, compat_of_environment()?);
    let load = LoadArgs { allow_partial: request.allows_partial(), ..LoadArgs::default() };
    let batch = BatchArgs { load, ..BatchArgs::default() };
    let outcome = request.run().map_err(|error| match error {
        LaunchError::Usage(message) => exit::usage(message),
        failure => failure.into(),
    })?;
    let export_code = match &outcome.captures[..] {
        [] => exit::DONE,
        captures => batch.run_in_place(&export, captures, &terminal::interruptible()),
    };
    // The application's own failure comes first.
    let codes = [
        outcome.application_status,
        if outcome.came_to_nothing { exit::FAILED } else { export_code },
        exit::of_loss(outcome.lost_data, batch.load.allow_partial),
    ];
    Ok(codes.into_iter().find(|&code| code != exit::DONE).unwrap_or(exit::DONE))
}
