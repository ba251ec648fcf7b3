//! `operator_details`: each operator's time on the host and on the devices.

use npuprof_base::{LargeVec, Nanos};
use npuprof_capture::Ran;
use npuprof_capture::host::Core;
use npuprof_sink::{Table, Value, Views, columns};

use npuprof_torch::{LinkedWork, TorchProfile};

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

fn is_on_ai_core(torch: &TorchProfile, link: &LinkedWork) -> bool {
    let (Ran::Task(index), device) = (link.ran, link.device(&torch.profile)) else { return false };
    let operator = torch.profile.operator(device.launch(&device.tasks[index as usize]));
    operator.is_some_and(|operator| operator.core == Some(Core::CUBE))
}

fn times(torch: &TorchProfile) -> LargeVec<Times> {
    let ops = &torch.framework.ops.all;
    let mut times = LargeVec::filled(Times::default(), ops.len());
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
        let times = times(torch);
        let columns = columns! { |&index: &usize|
            let (op, Times { children, own, total }) = (&ops.all[index], times[index]);
            let (kind, host) = (ops.kind(op), op.end - op.start);
            "Name": Text = kind.name => "The operator",
            "Input Shapes": Text = kind.input_shapes => "The shape of each input",
            "Call Stack": Text = kind.stack => "The Python frames that called it, the innermost first",
            // Children on several threads can take longer together than their parent.
            "Host Self Duration(us)": Real = Value::Micros((host - children).max(0)) => "Its own time on the host",
            "Host Total Duration(us)": Real = Value::Micros(host) => "The same, with the operators inside it",
            "Device Self Duration(us)": Real = Value::Micros(own[0]) => "The device's time for what it launched itself",
            "Device Total Duration(us)": Real = Value::Micros(total[0]) => "The same, with the operators inside it",
            "Device Self Duration With AICore(us)": Real = Value::Micros(own[1]) => "The AI Core's time for what it launched",
            "Device Total Duration With AICore(us)": Real = Value::Micros(total[1]) => "The same, with the operators inside it",
        };
        Table::of_some(OUTPUT, ops.all.len(), |index| ops.kind(&ops.all[index]).step.is_none().then_some(index), columns)
    });
}
