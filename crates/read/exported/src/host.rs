//! The kinds of span on the host, from the names that exports give them.

use npuprof_model::{Category, SpanKind, Strings};

/// A Python function, or a module, which is named like `nn.Module: Linear_0`.
pub fn python_kind(strings: &Strings, name: &str, thread: u32) -> SpanKind {
    let (category, name) = match name.strip_prefix("nn.Module: ") {
        Some(instance) => (Category::Module, instance),
        None => (Category::Python, name),
    };
    SpanKind { category, name: strings.intern(name), thread, ..SpanKind::default() }
}

/// A call to CANN or CUDA. Older exports call the level of communication `hccl`.
pub fn call_kind(strings: &Strings, name: &str, level: &str, thread: u32) -> SpanKind {
    let level = strings.intern(if level == "hccl" { "communication" } else { level });
    SpanKind { category: Category::Call, name: strings.intern(name), level: Some(level), thread, ..SpanKind::default() }
}

pub fn collection_kind(strings: &Strings, thread: u32) -> SpanKind {
    let name = strings.intern("garbage collection");
    SpanKind { category: Category::GarbageCollection, name, thread, ..SpanKind::default() }
}

/// Whether an operator computes gradients. PyTorch gives such an operator the id of its forward pass's thread.
pub fn is_backward(forward_thread: Option<i64>) -> bool {
    forward_thread.is_some_and(|thread| thread > 0)
}
