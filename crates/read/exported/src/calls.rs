//! From the work on a device to the call on the host that has the same id.

use npuprof_base::order;
use npuprof_model::{Host, Launched, SpanId};

/// The host's calls, in order of id.
pub struct Calls(Vec<(u32, SpanId)>);

impl Calls {
    pub fn of(host: &Host) -> Self {
        let mut calls: Vec<_> = host.calls().collect();
        order::sort_by_key(&mut calls, |&(number, _)| number);
        Self(calls)
    }

    pub fn least_id(&self) -> Option<u32> {
        self.0.first().map(|&(number, _)| number)
    }

    /// Sets the cause of all work whose call the host has.
    pub fn link<'a>(&self, work: impl Iterator<Item = &'a mut Launched>) {
        let mut place = 0;
        for launched in work {
            let Some(wanted) = launched.call else { continue };
            place = order::partition_near(&self.0, place, |&(number, _)| number < wanted);
            launched.cause = self.0.get(place).filter(|&&(number, _)| number == wanted).map(|&(_, call)| call);
        }
    }
}
