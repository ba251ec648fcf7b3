//! `npuprof [options] app`, and collection without an application.

use std::ffi::OsString;

use npuprof_launch::{ExportType, LaunchError, Request};

use crate::exit;

pub fn run(args: Vec<OsString>) -> anyhow::Result<u8> {
    let request = Request::parse(args)?;
    let outcome = request.run().map_err(|error| match error {
        LaunchError::Usage(message) => exit::usage(message),
        failure => failure.into(),
    })?;
    let export_code = match &outcome.captures[..] {
        [] => exit::DONE,
        captures => {
            super::export::captures(captures, request.export_type() == ExportType::Db, request.allows_partial())
        }
    };
    // The application's own failure comes first.
    let codes = [
        outcome.application_status,
        if outcome.came_to_nothing { exit::FAILED } else { export_code },
        if outcome.lost_data && !request.allows_partial() { exit::PARTIAL } else { exit::DONE },
    ];
    Ok(codes.into_iter().find(|&code| code != exit::DONE).unwrap_or(exit::DONE))
}
