//! Samples of which some may precede the capture.

use npuprof_capture::Nanos;

/// Samplers start before the capture does. Summaries count every sample, while lanes and tables show only those
/// that were taken during the capture.
pub struct Timed<T> {
    all: Vec<T>,
    /// `None` if no sample precedes the capture.
    captured: Option<Vec<T>>,
}

impl<T: Clone> Timed<T> {
    pub(crate) fn new(all: Vec<T>, capture_start: Nanos, time: fn(&T) -> Nanos) -> Self {
        let is_captured = |sample: &&T| time(sample) >= capture_start;
        let has_early = !all.iter().all(|sample| is_captured(&sample));
        Self { captured: has_early.then(|| all.iter().filter(is_captured).cloned().collect()), all }
    }

    pub fn all(&self) -> &[T] {
        &self.all
    }

    pub fn captured(&self) -> &[T] {
        self.captured.as_ref().unwrap_or(&self.all)
    }
}
