//! The errors of a collection, and the lines that it writes to stderr.

use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The command line asks for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
}

impl LaunchError {
    pub(crate) fn usage(cause: impl Display, remedy: impl Display) -> Self {
        Self::Usage(format!("{cause}\n  help: {remedy}"))
    }

    /// From an error that already says what to do.
    pub(crate) fn explained(error: impl Display) -> Self {
        Self::Failed(error.to_string())
    }

    pub(crate) fn failed(cause: impl Display, remedy: impl Display) -> Self {
        Self::Failed(format!("{cause}\n  help: {remedy}"))
    }
}

impl From<std::io::Error> for LaunchError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(format!("cannot watch over the collection: {error}"))
    }
}

pub type Result<T> = std::result::Result<T, LaunchError>;

/// Writes a line to stderr. Unlike `eprintln!` it survives a terminal that has gone away.
pub fn say(line: impl Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("npuprof: {line}\n").as_bytes());
}

pub fn warn(line: impl Display) {
    say(format_args!("warning: {line}"));
}
