//! What `--data-type` can ask.

use std::str::FromStr;

/// In the order of their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    Cluster,
    Iterations,
    Flops,
    DataPreparation,
    ParallelAdvice,
    ParallelTimes,
    SlowLinks,
    Matrix,
    HostUsage,
    CriticalLinks,
    CriticalMatrix,
}

impl DataType {
    /// By number: each with its name and what it tells.
    pub const ALL: [(Self, &str, &str); 11] = [
        (Self::Cluster, "cluster", "Whether the folder holds a cluster"),
        (Self::Iterations, "iterations", "The phases of iterations"),
        (Self::Flops, "flops", "Floating-point operations by operator type"),
        (Self::DataPreparation, "data-preparation", "Waits for input data, on the host and the device"),
        (Self::ParallelAdvice, "parallel-advice", "Advice on how the model is split"),
        (Self::ParallelTimes, "parallel-times", "Computation and communication time"),
        (Self::SlowLinks, "slow-links", "Slow ranks and slow links, with advice"),
        (Self::Matrix, "matrix", "The communication matrix, with advice"),
        (Self::HostUsage, "host-usage", "CPU and memory of the host and the process"),
        (Self::CriticalLinks, "critical-links", "As slow-links, on the critical path"),
        (Self::CriticalMatrix, "critical-matrix", "As matrix, on the critical path"),
    ];
}

impl FromStr for DataType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbered = text.parse().ok().and_then(|number: usize| Self::ALL.get(number));
        let found = numbered.or_else(|| Self::ALL.iter().find(|(_, name, _)| *name == text));
        let names = || Self::ALL.map(|(_, name, _)| name).join(", ");
        found.map(|&(data_type, ..)| data_type).ok_or_else(|| format!("give 0 to 10, or one of: {}", names()))
    }
}

/// The value of `--id`, `--model-id` or `--iteration-id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    /// Spelled -1.
    All,
    One(u32),
}

impl Which {
    pub(crate) fn one(self) -> Option<u32> {
        if let Self::One(id) = self { Some(id) } else { None }
    }
}

impl FromStr for Which {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "-1" { Ok(Self::All) } else { text.parse().map(Self::One).map_err(|_| "give an id, or -1 for all") }
    }
}

impl std::fmt::Display for Which {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.one().map_or(-1, i64::from).fmt(out)
    }
}

/// An id that is `None` was not given.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub data_type: DataType,
    pub rank: Which,
    pub model: Option<Which>,
    pub iteration: Option<Which>,
}

impl Question {
    /// For a table with a row for each rank, or else for each iteration of one rank.
    pub(crate) fn all_iterations_of_one_rank(&self) -> Self {
        Self { iteration: self.iteration.or(self.rank.one().map(|_| Which::All)), ..*self }
    }
}
