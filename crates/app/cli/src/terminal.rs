//! Results go to stdout, and progress and warnings to stderr. `println!` would panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use npuprof_answers::text::printable;
use npuprof_base::{Progress, units};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use crate::session::Session;

/// Writes a result and a line break.
pub fn print(result: impl Display) -> anyhow::Result<()> {
    if let Some(session) = Session::entered() {
        session.printed().stdout += &format!("{result}\n");
        return Ok(());
    }
    stream(|out| out.write_all(format!("{result}\n").as_bytes()))
}

/// Lets `write` fill stdout. A reader that has gone away is no error.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Prints lines that have no colours, and may quote file names or a capture's text.
pub fn print_plain(result: impl Display) -> anyhow::Result<()> {
    print(harmless(result))
}

/// The first messages on stderr, which an error in JSON repeats.
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
const MAX_WARNINGS_KEPT: usize = 20;

pub fn warn(message: impl Display) {
    let message = harmless(message);
    if let Some(session) = Session::entered() {
        return session.printed().warnings.push(message);
    }
    io::stderr().lock().write_all(format!("{message}\n").as_bytes()).ok();
    let mut kept = WARNINGS.lock().unwrap_or_else(PoisonError::into_inner);
    if kept.len() < MAX_WARNINGS_KEPT {
        kept.push(message);
    }
}

pub fn warnings() -> Vec<String> {
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn harmless(text: impl Display) -> String {
    text.to_string().split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// Progress that Ctrl-C cancels, so that the work can clean up. A second Ctrl-C ends the process at once.
pub fn interruptible() -> Progress {
    let progress = Progress::default();
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, progress.cancel_flag().clone()).ok();
        flag::register(signal, progress.cancel_flag().clone()).ok();
    }
    // With a handler, going over the limit on file sizes is an error that can be reported.
    flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false))).ok();
    progress
}

/// Runs `work`, which advances the bar to `folders`. The bar shows only on a terminal, and only if the work is long.
pub fn with_bar<T>(folders: usize, progress: &Progress, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = ProgressBar::with_draw_target(Some(folders as u64), ProgressDrawTarget::hidden());
    if !io::stderr().is_terminal() {
        return work(&bar);
    }
    let style = ProgressStyle::with_template("{spinner} [{bar:30}] {pos}/{len} {msg} {elapsed}");
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
    let (running, ended) = mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        let bar = &bar;
        let tick = move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                if bar.is_hidden() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                }
                let written = progress.written();
                bar.set_message(if written == 0 {
                    "reading".into()
                } else {
                    format!("{} written", units::bytes(written as i64))
                });
                bar.tick();
            }
        };
        // Without its thread the bar stays hidden.
        std::thread::Builder::new().spawn_scoped(scope, tick).ok();
        let _running = running;
        work(bar)
    });
    bar.finish_and_clear();
    result
}
