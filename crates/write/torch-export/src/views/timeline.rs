//! The framework's lanes of `trace_view.json`, and the arrows from its operators to the devices.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_capture::Ran;
use npuprof_export::views::comm::Layout;
use npuprof_export::views::{hardware_process, stream_thread};
use npuprof_sink::{Event, Events, Lane, Phase, Process, Thread, Value, Views, args};

use npuprof_torch::framework::{Framework, Handover, Op, OpId, Ops, PythonCall};
use npuprof_torch::{LinkedWork, TorchProfile};

const SWITCH: &str = "framework";
const PROCESS: &str = "Python";

/// A kind of arrow.
#[derive(Clone, Copy)]
struct Arrow {
    name: &'static str,
    category: &'static str,
}

const THROUGH_QUEUE: Arrow = Arrow { name: "enqueue_to_dequeue", category: "async_task_queue" };
const TO_BACKWARD: Arrow = Arrow { name: "fwdbwd", category: "fwdbwd" };
/// Its id is the time at which it ends, which is how msprof-analyze finds a kernel's operator.
const TO_DEVICE: Arrow = Arrow { name: "torch_to_npu", category: "async_npu" };

impl Arrow {
    fn start(self, id: impl Into<Value<'static>>, thread: impl Into<i64>, time: Nanos) -> Event<'static> {
        Event::new(Phase::FlowStart { id: id.into() }, Value::Word(self.name), thread, time).category(self.category)
    }

    fn end(self, id: impl Into<Value<'static>>, thread: impl Into<i64>, time: Nanos) -> Event<'static> {
        Event::new(Phase::FlowEnd { id: id.into() }, Value::Word(self.name), thread, time).category(self.category)
    }
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    views.lane(|| python(torch));
    views.lane(|| garbage_collection(torch));
    if views.wanted.timeline {
        for links in torch.links.chunk_by(|a, b| (a.device, is_task(a)) == (b.device, is_task(b))) {
            views.lane(|| arrow_ends(torch, links));
        }
    }
}

fn is_task(link: &LinkedWork) -> bool {
    matches!(link.ran, Ran::Task(_))
}

/// Threads that only empty the task queue are shown last.
fn threads(framework: &Framework) -> Vec<Thread> {
    let mut only_consumes = BTreeMap::new();
    let callers = framework.python.chunk_by(|a, b| a.thread == b.thread).map(|calls| calls[0].thread);
    only_consumes.extend(callers.chain(framework.ops.threads.keys().copied()).map(|thread| (thread, false)));
    only_consumes.extend(framework.queue.consumers.iter().map(|&thread| (thread, true)));
    let producers = framework.queue.enqueues.chunk_by(|a, b| a.thread == b.thread);
    only_consumes.extend(producers.map(|enqueues| (enqueues[0].thread, false)));
    let after_all = only_consumes.last_key_value().map_or(0, |(&thread, _)| i64::from(thread) + 1);
    let thread = |(id, is_last): (u32, bool)| Thread {
        id: id.into(),
        name: format!("Thread {id}"),
        sort_index: Some(if is_last { after_all } else { id.into() }),
    };
    only_consumes.into_iter().map(thread).collect()
}

fn python(torch: &TorchProfile) -> Lane<'_> {
    let Framework { process, ops, queue, python, .. } = &torch.framework;
    let process = Process { id: (*process).into(), name: PROCESS.into(), label: "CPU".into(), sort_index: 0 };
    let place = move |id: OpId| (ops.kind(ops.op(id)).thread, ops.op(id).start);
    let mut pairs = ops.autograd_pairs(|op| op.start);
    pairs.retain(|&[forward, backward]| place(forward).0 != place(backward).0);
    let handover = |handover: &Handover, category, events: &mut dyn Events| {
        let span = Event::span(handover.name, handover.thread, handover.start, handover.end);
        events.add(&span.category(category).args(args!["correlation_id" => handover.correlation]));
    };
    Lane { threads: threads(&torch.framework), ..Lane::new(SWITCH, process) }
        .each(&ops.all, move |op: &Op, events| operator(ops, op, events))
        .each(&queue.dequeues, move |dequeue: &Handover, events| {
            handover(dequeue, "dequeue", events);
            events.add(&THROUGH_QUEUE.end(dequeue.correlation, dequeue.thread, dequeue.start));
        })
        .each(&queue.enqueues, move |enqueue: &Handover, events| {
            handover(enqueue, "enqueue", events);
            events.add(&THROUGH_QUEUE.start(enqueue.correlation, enqueue.thread, enqueue.start));
        })
        .each(pairs, move |&[forward, backward]: &[OpId; 2], events| {
            let (id, from, to) = (ops.op(forward).sequence, place(forward), place(backward));
            events.add(&TO_BACKWARD.start(id, from.0, from.1));
            events.add(&TO_BACKWARD.end(id, to.0, to.1));
        })
        .each(&torch.links, move |link: &LinkedWork, events| {
            if let Some((thread, time)) = link.op.map(place) {
                events.add(&TO_DEVICE.start(link.span(&torch.profile).start, thread, time));
            }
        })
        .each(python, |call: &PythonCall, events| {
            let args =
                args!["Python id" => call.id, "Python parent id" => call.parent, "Python module id" => call.module];
            let span = Event::span(call.name, call.thread, call.start, call.end).category("python_function");
            events.add(&span.args(&args[..2 + usize::from(call.module.is_some())]));
        })
}

/// Takes Python's function calls, which are its last part, out of the framework's lane. Other lanes stay as they are.
pub fn drop_python_calls(lane: &mut Lane) {
    if lane.process.name == PROCESS {
        lane.parts.pop();
    }
}

fn operator(ops: &Ops, op: &Op, events: &mut dyn Events) {
    let kind = ops.kind(op);
    let (mut args, mut count) = ([(Value::Null, Value::Null); 7], 2);
    args[..2].copy_from_slice(args!["Sequence number" => op.sequence, "Fwd thread id" => kind.forward_thread]);
    let optional = [
        ("Input Dims", kind.input_shapes),
        ("Input type", kind.input_types),
        ("Call stack", kind.stack),
        ("Module Hierarchy", kind.modules),
        ("flops", kind.flops),
    ];
    for (key, text) in optional.into_iter().filter_map(|(key, text)| Some((key, text?))) {
        args[count] = (Value::Word(key), text.into());
        count += 1;
    }
    events.add(&Event::span(kind.name, kind.thread, op.start, op.end).category("cpu_op").args(&args[..count]));
}

fn garbage_collection(torch: &TorchProfile) -> Lane<'_> {
    const NAME: &str = "Python GC";
    let (pid, device) = (torch.framework.process, torch.profile.devices.first().map(|device| device.id));
    // With no device, viewers are used to the id -1.
    let id = device.map_or(u64::MAX, |_| Process::new(pid, device, NAME, 1).id);
    let lane =
        Lane::new(SWITCH, Process { id, ..Process::new(pid, None, NAME, 1) }).threads([(pid.into(), NAME.into())]);
    lane.each(&torch.framework.collections, move |run: &Interval, events| {
        events.add(&Event::span(Value::Word("GC"), pid, run.start, run.end).category("GC"));
    })
}

/// More events for the lane that shows these links, which are all tasks or all collectives of one device.
fn arrow_ends<'a>(torch: &'a TorchProfile, links: &'a [LinkedWork]) -> Lane<'a> {
    let (profile, device) = (&torch.profile, links[0].device(&torch.profile));
    let site = &profile.session.devices[usize::from(links[0].device)];
    let collectives = Layout::of(profile, device);
    let process = if is_task(&links[0]) { hardware_process(site) } else { collectives.process.clone() };
    Lane::new(SWITCH, process).each(links, move |link: &LinkedWork, events| {
        let thread = match link.ran {
            _ if link.op.is_none() => return,
            Ran::Task(index) => stream_thread(profile, device.launch(&device.tasks[index as usize]).key.stream).into(),
            Ran::Collective(index) => collectives.thread_of(&device.comm.collectives[index as usize]),
        };
        let start = link.span(profile).start;
        events.add(&TO_DEVICE.end(start, thread, start));
    })
}

/// At level 0 the timeline hides CANN's calls, the first part of their lane. The lane stays,
/// without a name, for the arrows that start in it.
pub fn keep_only_arrows(lane: &mut Lane) {
    lane.process.name.clear();
    lane.parts.remove(0);
}
