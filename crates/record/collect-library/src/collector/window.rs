//! Collections that start and stop while the program runs, and the timer of `--delay` and `--duration`.

use std::thread;
use std::time::Duration;

use npuprof_collect::threads;

use super::refusal::{OrRefused, Reason};
use super::{Collector, Ending, Mode, Plan, finish_at_exit};
use crate::guest::log;

/// A token with which a background thread may start and stop collections, until `MsprofFinalize`.
#[derive(Clone, Copy)]
pub struct Window(u64);

impl Window {
    /// `None` after `MsprofFinalize`.
    pub fn with<T>(self, work: impl FnOnce(&mut Collector) -> OrRefused<T>) -> OrRefused<Option<T>> {
        super::with(|collector| (collector.mode == Mode::Windowed(self.0)).then(|| work(collector)).transpose())
    }
}

impl Collector {
    pub(super) fn open_window(&mut self, control: impl FnOnce(Window) + Send + 'static) -> OrRefused {
        self.windows += 1;
        let window = Window(self.windows);
        threads::spawn("npuprof-window", move || control(window))
            .map_err(|error| Reason::Failed.because(format!("cannot start a thread: {error}")))?;
        self.mode = Mode::Windowed(window.0);
        finish_at_exit();
        Ok(())
    }

    pub(super) fn start_window(&mut self, plan: Plan) -> OrRefused {
        self.start(Plan { windowed: true, ..plan }, false)
    }

    pub(super) fn stop_window(&mut self) -> OrRefused {
        self.stop_and_finalize(Ending::Finalize)
    }
}

pub fn time(window: Window, plan: Plan) {
    let seconds = |key| plan.config.text(key).parse().ok().map(|seconds: u32| Duration::from_secs(seconds.into()));
    let (delay, duration) = (seconds("delayTime"), seconds("durationTime"));
    thread::sleep(delay.unwrap_or_default());
    let mut outcome = window.with(|collector| collector.start_window(plan));
    if let (Ok(Some(())), Some(duration)) = (&outcome, duration) {
        thread::sleep(duration);
        outcome = window.with(Collector::stop_window);
    }
    let _ = outcome.inspect_err(|refusal| log(refusal));
}
