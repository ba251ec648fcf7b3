//! From the work on a device to the call on the host that has the same id.

use npuprof_base::order;
use npuprof_model::{Collective, Host, Interval, Kernel, Launched, Nanos, SpanId, Task};

/// A call submits its task near its end. Whatever takes it longer, such as loading the kernel, comes before.
const LAST_PART: Nanos = 20_000;

pub struct Calls<'a> {
    host: &'a Host,
    /// In order of id.
    by_id: Vec<(u32, SpanId)>,
}

impl<'a> Calls<'a> {
    pub fn of(host: &'a Host) -> Self {
        let mut by_id: Vec<_> = host.calls().collect();
        order::sort_by_key(&mut by_id, |&(id, _)| id);
        Self { host, by_id }
    }

    pub fn least_id(&self) -> Option<u32> {
        self.by_id.first().map(|&(id, _)| id)
    }

    /// Sets the cause of all work whose call the host has, and estimates when kernels and tasks were submitted.
    pub fn link<'b>(
        &self,
        kernels: &mut [Kernel],
        tasks: &mut [Task],
        collectives: impl Iterator<Item = &'b mut Collective>,
    ) {
        let mut place = 0;
        let mut link = |launched: &mut Launched| {
            let wanted = launched.call?;
            place = order::partition_near(&self.by_id, place, |&(id, _)| id < wanted);
            launched.cause = self.by_id.get(place).filter(|&&(id, _)| id == wanted).map(|&(_, call)| call);
            // A launch without a call gets an id past the last one.
            launched.call.take_if(|_| place == self.by_id.len() && place > 0);
            launched.cause
        };
        let kernels = kernels.iter_mut().map(|kernel| (kernel.span.start, &mut kernel.launched));
        for (start, launched) in kernels.chain(tasks.iter_mut().map(|task| (task.span.start, &mut task.launched))) {
            launched.at = link(launched).map_or(0, |call| submitted(self.host.span(call).span(), start));
        }
        for collective in collectives {
            link(&mut collective.launched);
        }
    }
}

/// No export records the moment. This is the middle of the call's last part before the task started.
fn submitted(call: Interval, task_start: Nanos) -> Nanos {
    let latest = task_start.clamp(call.start, call.end);
    latest - (latest - call.start).min(LAST_PART) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_call_submits_its_task_late() {
        let call = |end| Interval { start: 1000, end };
        assert_eq!(submitted(call(5000), 9000), 3000);
        assert_eq!(submitted(call(2_000_000), 1_500_000), 1_490_000);
        assert_eq!(submitted(call(5000), 900), 1000);
    }
}
