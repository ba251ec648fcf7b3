//! Device time as folded stacks, which flame graph tools read: `frame;frame;kernel NANOSECONDS`.

#![forbid(unsafe_code)]

use std::collections::BTreeMap;
use std::io::{self, Write};

use npuprof_model::{Category, Collective, Device, Interval, Nanos, SpanId, Step, Sym, Trace};
use rustc_hash::FxHashMap;

/// The stack of work whose launch the source does not record.
const NO_LAUNCH: &str = "(launch not recorded)";

/// A place in [`Stacks::frames`]. `None` is the empty stack.
type StackId = Option<u32>;

/// Each distinct stack once, as its innermost frame and the stack around that.
#[derive(Default)]
struct Stacks {
    frames: Vec<(StackId, Sym)>,
    ids: FxHashMap<(StackId, Sym), u32>,
}

impl Stacks {
    fn push(&mut self, outer: StackId, frame: Sym) -> StackId {
        let id = self.ids.entry((outer, frame)).or_insert_with(|| {
            self.frames.push((outer, frame));
            self.frames.len() as u32 - 1
        });
        Some(*id)
    }

    /// The outermost first.
    fn frames(&self, stack: StackId) -> impl Iterator<Item = Sym> {
        let ids = std::iter::successors(stack, |&id| self.frames[id as usize].0);
        Vec::from_iter(ids.map(|id| self.frames[id as usize].1)).into_iter().rev()
    }
}

/// The stack within each span that has launched something, found once for each.
struct Launches<'a> {
    trace: &'a Trace,
    stacks: Stacks,
    within: Vec<Option<StackId>>,
    /// Python's frames are spans of their own, so the stacks that operators carry would repeat them.
    has_python_spans: bool,
}

impl<'a> Launches<'a> {
    fn new(trace: &'a Trace) -> Self {
        let has_python_spans = trace.host.kinds().iter().any(|kind| kind.category == Category::Python);
        Self { trace, stacks: Stacks::default(), within: vec![None; trace.host.spans().len()], has_python_spans }
    }

    fn stack_within(&mut self, span: SpanId) -> StackId {
        let host = &self.trace.host;
        let unknown: Vec<_> = host.lineage(span).take_while(|id| self.within[id.index()].is_none()).collect();
        let mut stack = host.lineage(span).nth(unknown.len()).and_then(|id| self.within[id.index()]).flatten();
        for &id in unknown.iter().rev() {
            stack = self.enter(stack, id);
            self.within[id.index()] = Some(stack);
        }
        stack
    }

    fn enter(&mut self, mut stack: StackId, span: SpanId) -> StackId {
        let Trace { host, strings, .. } = self.trace;
        let kind = host.kind(span);
        let outer_has_frames = || host.lineage(span).skip(1).any(|id| host.kind(id).stack.is_some());
        if let Some(frames) = kind.stack.filter(|_| !self.has_python_spans && !outer_has_frames()) {
            for frame in host.stack(frames).iter().rev() {
                stack = self.stacks.push(stack, strings.intern(&frame.text(strings)));
            }
        }
        match kind.category {
            // Without its number, so that the steps add up.
            Category::Annotation if Step::number_in(&strings[kind.name]).is_some() => {
                self.stacks.push(stack, strings.intern("ProfilerStep"))
            }
            Category::Module | Category::Python | Category::Annotation | Category::Operator => {
                self.stacks.push(stack, kind.name)
            }
            // Where no framework was profiled, the outermost call is all that tells where a kernel came from.
            Category::Call if stack.is_none() => self.stacks.push(stack, kind.name),
            _ => stack,
        }
    }
}

/// Writes one line for each distinct stack of the kernels and collectives that `is_wanted` takes, in order of text.
///
/// `root` is an outermost frame for all of them, such as the rank.
pub fn write(
    trace: &Trace,
    root: Option<&str>,
    is_wanted: impl Fn(&Device, Interval) -> bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let (strings, mut launches) = (&trace.strings, Launches::new(trace));
    let (no_launch, mut times) = (strings.intern(NO_LAUNCH), FxHashMap::<StackId, Nanos>::default());
    for device in &trace.devices {
        // A kernel that carries out a collective has the same time as that collective.
        let kernels = device.kernels.iter().filter(|kernel| !kernel.communicates || device.collectives.is_empty());
        let kernels = kernels.map(|kernel| (kernel.span, kernel.launched.cause, trace.op(kernel).name));
        let name = |collective: &Collective| strings.intern(Collective::type_in(&strings[collective.name]));
        let collectives = device.collectives.iter().map(|one| (one.span, one.launched.cause, name(one)));
        for (span, cause, name) in kernels.chain(collectives).filter(|&(span, ..)| is_wanted(device, span)) {
            let outer = cause.and_then(|cause| launches.stack_within(cause));
            let outer = outer.or_else(|| launches.stacks.push(None, no_launch));
            let time = times.entry(launches.stacks.push(outer, name)).or_default();
            *time = time.saturating_add(span.duration());
        }
    }
    let mut lines = BTreeMap::<String, Nanos>::new();
    for (stack, time) in times {
        let frames = root.into_iter().chain(launches.stacks.frames(stack).map(|frame| &strings[frame]));
        let total = lines.entry(frames.map(harmless).collect::<Vec<_>>().join(";")).or_default();
        *total = total.saturating_add(time);
    }
    lines.iter().try_for_each(|(stack, time)| writeln!(out, "{stack} {time}"))
}

/// The format has no escapes.
fn harmless(frame: &str) -> String {
    frame.replace(';', ",").replace(char::is_control, " ")
}
