//! `operator_details`: each operator's time on the host and on the devices.

use npuprof_base::Nanos;
use npuprof_capture::Ran;
use npuprof_capture::host::Core;
use npuprof_sink::{Table, Value, Views, cells};

use npuprof_torch::{Link, TorchProfile};

const OUTPUT: &str = "operator_details";

#[derive(Clone, Copy, Default)]
struct Times {
    /// On the host, in the operators right inside it.
    children: Nanos,
    /// On a device, for what it launched itself: on any core, and on the AI core.
    own: [Nanos; 2],
    /// The same, with all operators inside it.
    total: [Nanos; 2],
}

fn sum(a: [Nanos; 2], b: [Nanos; 2]) -> [Nanos; 2] {
    [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])]
}

fn is_on_ai_core(torch: &TorchProfile, link: &Link) -> bool {
    let (Ran::Task(index), device) = (link.ran, link.device(&torch.profile)) else { return false };
    let operator = torch.profile.operator(device.launch(&device.tasks[index as usize]));
    operator.is_some_and(|operator| operator.core == Some(Core::CUBE))
}

fn times(torch: &TorchProfile) -> Vec<Times> {
    let ops = &torch.framework.ops.all;
    let mut times = vec![Times::default(); ops.len()];
    for (link, op) in torch.links.iter().filter_map(|link| Some((link, link.op?.index()))) {
        let duration = link.span(&torch.profile).duration();
        times[op].own = sum(times[op].own, [duration, if is_on_ai_core(torch, link) { duration } else { 0 }]);
    }
    for (index, op) in ops.iter().enumerate().rev() {
        let total = sum(times[index].total, times[index].own);
        times[index].total = total;
        if let Some(parent) = op.parent.map(|parent| &mut times[parent.index()]) {
            parent.children = parent.children.saturating_add(op.end - op.start);
            parent.total = sum(parent.total, total);
        }
    }
    times
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    let ops = &torch.framework.ops;
    views.summary(|| {
        let columns = "Name,Input Shapes,Call Stack,Host Self Duration(us),Host Total Duration(us),\
            Device Self Duration(us),Device Total Duration(us),Device Self Duration With AICore(us),\
            Device Total Duration With AICore(us)";
        let times = times(torch);
        Table::new(OUTPUT, columns.split(',')).rows(ops.all.len(), move |index, rows| {
            let (op, Times { children, own, total }) = (&ops.all[index], times[index]);
            let (kind, host) = (ops.kind(op), op.end - op.start);
            if kind.step.is_none() {
                rows.cells(cells![kind.name, kind.input_shapes, kind.stack]);
                // Children on several threads can take longer together than their parent.
                rows.row(&[(host - children).max(0), host, own[0], total[0], own[1], total[1]].map(Value::Micros));
            }
        })
    });
}
