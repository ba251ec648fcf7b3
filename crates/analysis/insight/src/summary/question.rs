//! The options that decide what a summary holds.

use serde::{Deserialize, Serialize};

use super::By;
use crate::diff::Sampling;
use crate::{Preparation, Selection};

/// What a summary is made for. Only summaries of the same question can be merged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The caller applies it to each trace.
    pub preparation: Preparation,
    pub selection: Selection,
    /// `None` tells kernels apart by all of type, name and shape.
    pub by: Option<By>,
    /// How many of the longest idle gaps to keep.
    pub gaps: usize,
    pub sampling: Sampling,
}

impl Default for Question {
    fn default() -> Self {
        let (preparation, selection) = Default::default();
        Self { preparation, selection, by: Some(By::Type), gaps: 10, sampling: Sampling::None }
    }
}
