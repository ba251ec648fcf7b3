//! Under `nohup`, or in a shell's background, the tests inherit signals that are ignored.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// A command whose process starts with the default action for each signal that a test sends.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    // SAFETY: `signal` is safe to call between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
    command
}
