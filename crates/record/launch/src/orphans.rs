//! The application's descendants whose parents have ended. The launcher adopts them, and so can tell when they end.

use std::fs;

use rustix::process::{Pid, WaitId, WaitIdOptions, getpid, set_child_subreaper, waitid};

pub struct Orphans {
    /// Children that are no orphans: the application, and any that a shell started before it became the launcher.
    others: Vec<Pid>,
}

impl Orphans {
    /// Call it before the application starts. `None` if the kernel does not list children.
    pub fn adopt() -> Option<Self> {
        let others = children()?;
        set_child_subreaper(Some(getpid())).ok().map(|()| Self { others })
    }

    pub fn leave_out(&mut self, application: Pid) {
        self.others.push(application);
    }

    /// Reaps those that have ended, and returns whether any is running.
    pub fn reap(&self) -> bool {
        // One that has ended may have left orphans of its own after the list was read.
        loop {
            let mut orphans = children().unwrap_or_default();
            orphans.retain(|child| !self.others.contains(child));
            let listed = orphans.len();
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG;
            orphans.retain(|&orphan| !matches!(waitid(WaitId::Pid(orphan), options), Ok(Some(_))));
            if orphans.len() == listed {
                return listed > 0;
            }
        }
    }
}

/// The children of the main thread, to which the kernel gives orphans.
fn children() -> Option<Vec<Pid>> {
    let listed = fs::read_to_string(format!("/proc/self/task/{}/children", std::process::id())).ok()?;
    Some(listed.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect())
}
