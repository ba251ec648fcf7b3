//! The steps that the program counted with `profiler.step()`.

use npuprof_base::intervals::Interval;
use npuprof_capture::Profile;
use npuprof_model::Step;

use crate::LinkedWork;
use crate::framework::Ops;

/// In order of start. A graph is launched once and runs in many steps, so its work bounds none of them.
pub(crate) fn find(profile: &Profile, ops: &Ops, links: &[LinkedWork]) -> Vec<Step> {
    let marks = ops.all.iter().filter_map(|op| Some((ops.kind(op).step?, Interval { start: op.start, end: op.end })));
    let eager = links.iter().filter(|link| !link.is_in_graph(profile));
    Step::marked_on_host(marks, eager.map(|link| (link.asked, link.span(profile))))
}
