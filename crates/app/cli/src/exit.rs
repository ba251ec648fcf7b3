//! Exit codes.

use npuprof_base::Error;
use npuprof_base::health::Status;

use crate::terminal;

pub const DONE: u8 = 0;
pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const PARTIAL: u8 = 3;
pub const INTERRUPTED: u8 = 130;

/// An error in the command line that the parser of options cannot see.
pub fn usage(message: impl std::fmt::Display) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n")).into()
}

/// Prints an error, or the help that was asked for, and gives its code.
pub fn report(error: &anyhow::Error) -> u8 {
    match error.downcast_ref::<clap::Error>() {
        Some(error) => {
            error.print().ok();
            if error.use_stderr() { USAGE } else { DONE }
        }
        None => {
            terminal::warn(format_args!("error: {error:#}"));
            FAILED
        }
    }
}

/// An error's text without the `error:` prefix and the usage lines that a terminal shows.
pub fn message(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    let end = ["\n\nUsage:", "\n\nFor more"].iter().filter_map(|footer| text.find(footer)).min().unwrap_or(text.len());
    text[..end].trim_start_matches("error: ").trim_end().into()
}

/// An error as `--json` prints it, with what was said on stderr before it.
pub fn as_json(error: &anyhow::Error, code: u8) -> serde_json::Value {
    let text = &*message(error);
    let (message, remedy) =
        text.split_once("\n  help: ").map_or((text, None), |(message, remedy)| (message, Some(remedy.trim())));
    let path = error.downcast_ref::<Error>().and_then(|error| match error {
        Error::Read { path, .. } | Error::Write { path, .. } | Error::Input { path, .. } | Error::Kept { path, .. } => {
            Some(path.to_string_lossy())
        }
        _ => None,
    });
    let mut details = terminal::warnings();
    details.retain(|line| !line.contains(message.trim()));
    let error = serde_json::json!({ "message": message.trim(), "path": path, "remedy": remedy, "details": details, "exit_code": code });
    serde_json::json!({ "schema_version": npuprof_insight::SCHEMA_VERSION, "error": error })
}

/// The code for the statuses of several folders. One that failed counts as unusable.
pub fn of_statuses(statuses: &[Status], allow_partial: bool) -> u8 {
    if statuses.iter().all(|&status| status == Status::Unusable) {
        return FAILED;
    }
    of_loss(statuses.iter().any(|&status| status != Status::Complete), allow_partial)
}

/// The code for work that gave a result.
pub fn of_loss(has_lost_data: bool, allow_partial: bool) -> u8 {
    // The shim sets this, because torch_npu stops on any code but 0.
    let allow_partial = allow_partial || std::env::var_os("NPUPROF_ALLOW_PARTIAL").is_some_and(|value| value == "1");
    if has_lost_data && !allow_partial { PARTIAL } else { DONE }
}

/// The code for a job of several parts, from theirs.
pub fn of_parts(codes: &[u8]) -> u8 {
    let worst = codes.iter().copied().max().unwrap_or(DONE);
    if worst == FAILED && codes.contains(&DONE) { PARTIAL } else { worst }
}
