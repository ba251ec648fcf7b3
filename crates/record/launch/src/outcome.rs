//! What came of a collection.

use std::path::PathBuf;

use crate::error::{say, warn};

/// What a collection left.
#[derive(Debug, Default)]
pub struct CollectionOutcome {
    pub captures: Vec<PathBuf>,
    /// The application's exit code, or 128 plus the signal that killed it. 0 if there was no application.
    pub application_status: u8,
    /// There is no capture although there should be one.
    pub came_to_nothing: bool,
    pub lost_data: bool,
}

impl CollectionOutcome {
    pub(crate) fn report(&mut self, notes: Vec<String>, lost_data: bool) {
        self.lost_data |= lost_data;
        for note in notes {
            if lost_data { warn(note) } else { say(format_args!("note: {note}")) }
        }
    }

    pub(crate) fn fail(&mut self, cause: &str, remedy: &str) {
        self.came_to_nothing = true;
        say(format_args!("error: {cause}\n  help: {remedy}"));
    }
}
