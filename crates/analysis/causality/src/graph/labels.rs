//! Names for the work of nodes.

use npuprof_attribution::{Attribution, ModuleId};
use npuprof_base::Nanos;
use npuprof_model::{Category, Host, Interval, Kernel, OpId, SpanId, Sym, Trace};
use rustc_hash::FxHashMap;

use super::{BETWEEN_OPERATORS, Label, Work};

/// Whether a function or range of this name fetches a batch.
fn is_data_loader(name: &str) -> bool {
    name.contains("DataLoader") || name.contains("dataloader.py")
}

/// Whether a call of this name may compile a kernel for a new shape.
pub(crate) fn is_compiler(name: &str) -> bool {
    name.contains("opCompile") || name.contains("OpCompile")
}

/// A call that may compile and takes less than this found its kernel in the cache.
pub(crate) const LEAST_COMPILATION: Nanos = 5_000_000;
/// A function only wraps a callee that has this share of its time.
const WRAPPED: f64 = 0.8;

pub(super) struct Labels<'a> {
    trace: &'a Trace,
    modules: Option<&'a Attribution<'a>>,
    pub all: Vec<Label>,
    pub texts: Vec<String>,
    places: FxHashMap<Label, u32>,
    text_places: FxHashMap<String, u32>,
    of_names: FxHashMap<(Work, Sym), u32>,
    of_kernels: FxHashMap<(OpId, Option<ModuleId>, bool), u32>,
}

impl<'a> Labels<'a> {
    pub fn new(trace: &'a Trace, modules: Option<&'a Attribution<'a>>) -> Self {
        let (all, texts, places, text_places, of_names, of_kernels) = Default::default();
        Self { trace, modules, all, texts, places, text_places, of_names, of_kernels }
    }

    fn text(&mut self, text: &str) -> u32 {
        self.text_places.get(text).copied().unwrap_or_else(|| {
            self.text_places.insert(text.into(), self.texts.len() as u32);
            self.texts.push(text.into());
            self.texts.len() as u32 - 1
        })
    }

    fn place(&mut self, label: Label) -> u32 {
        *self.places.entry(label).or_insert_with(|| {
            self.all.push(label);
            self.all.len() as u32 - 1
        })
    }

    pub fn plain(&mut self, work: Work, name: &str) -> u32 {
        let name = self.text(name);
        self.place(Label { work, name, shapes: None, module: None, is_fusible: false })
    }

    pub fn named(&mut self, work: Work, name: Sym) -> u32 {
        self.of_names.get(&(work, name)).copied().unwrap_or_else(|| {
            let place = self.plain(work, &self.trace.strings[name]);
            self.of_names.insert((work, name), place);
            place
        })
    }

    pub fn kernel(&mut self, kernel: &Kernel, is_fusible: bool) -> u32 {
        let module = self.modules.zip(kernel.launched.cause).and_then(|(modules, cause)| modules.module(cause));
        let key = (kernel.op, module, is_fusible);
        self.of_kernels.get(&key).copied().unwrap_or_else(|| {
            let op = self.trace.op(kernel);
            let name = self.text(op.type_name(&self.trace.strings));
            let shapes = op.inputs.shapes_text().map(|shapes| self.text(&shapes));
            let module =
                self.modules.zip(module).map(|(modules, module)| self.text(&modules.modules()[module.index()].path));
            let place = self.place(Label { work: Work::Kernel, name, shapes, module, is_fusible });
            self.of_kernels.insert(key, place);
            place
        })
    }

    /// The host's work on the way to a launch is named after the operator, or else the call, that launches.
    pub fn leading_to(&mut self, span: SpanId) -> u32 {
        let host = &self.trace.host;
        self.named(Work::Host, host.kind(outermost_operator(host, span)).name)
    }

    /// For a long stretch of time that was spent in one span.
    pub fn spent_in(&mut self, span: SpanId) -> u32 {
        let (host, strings) = (&self.trace.host, &self.trace.strings);
        let name = |id| &strings[host.kind(id).name];
        let inner = innermost_wrapped(host, span, |_| true);
        if let Some(loader) = host.lineage(inner).filter(|&id| is_data_loader(name(id))).last() {
            return self.named(Work::Loader, host.kind(loader).name);
        }
        let compiles = |&id: &SpanId| is_compiler(name(id)) && host.span(id).span().duration() >= LEAST_COMPILATION;
        if let Some(compiler) = host.lineage(inner).find(compiles) {
            return self.named(Work::Compiler, host.kind(compiler).name);
        }
        match host.kind(span).category {
            Category::Operator | Category::Enqueue | Category::Dequeue => self.leading_to(span),
            Category::Call => self.named(Work::Host, host.kind(span).name),
            _ => {
                let is_written = |id| host.kind(id).category != Category::Call && !name(id).starts_with("<built-in");
                let function = innermost_wrapped(host, span, is_written);
                match name(function).starts_with("ProfilerStep#") {
                    true => self.plain(Work::Host, BETWEEN_OPERATORS),
                    false => self.named(Work::Host, host.kind(function).name),
                }
            }
        }
    }
}

fn outermost_operator(host: &Host, span: SpanId) -> SpanId {
    let below_python = host.lineage(span).take_while(|&id| host.kind(id).category >= Category::Operator);
    below_python.last().unwrap_or(span)
}

/// Goes down from a span for as long as it only wraps a wanted callee.
fn innermost_wrapped(host: &Host, span: SpanId, is_wanted: impl Fn(SpanId) -> bool) -> SpanId {
    let Interval { start, end } = host.span(span).span();
    let least = (WRAPPED * (end - start) as f64) as Nanos;
    // Any span with more than half of the time covers the middle.
    let inside = host.innermost(host.kind(span).thread, start + (end - start) / 2).into_iter();
    let mut callees = inside.flat_map(|inner| host.lineage(inner)).take_while(|&id| id > span);
    callees.find(|&id| host.span(id).span().duration() >= least && is_wanted(id)).unwrap_or(span)
}
