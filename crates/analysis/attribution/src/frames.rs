//! Which frames are the user's: those of the model and its libraries, and not those of PyTorch or Python itself.

use npuprof_model::{Category, Frame, Host, SpanKind, Strings};
use rustc_hash::FxHashMap;

npuprof_model::index_type! {
    /// A distinct frame of the user's; see [`Attribution::frame`](crate::Attribution::frame).
    LineId
}

/// PyTorch cuts the paths of Python's own library down to these.
const STANDARD_LIBRARY: &str = "_collections_abc.py abc.py collections contextlib.py copy.py dataclasses.py enum.py \
    functools.py importlib inspect.py json logging multiprocessing os.py queue.py re runpy.py selectors.py \
    threading.py typing.py warnings.py weakref.py";

/// Whether a file belongs to PyTorch, torch_npu or Python's own library.
pub fn is_framework_file(file: &str) -> bool {
    let in_package = file.rsplit_once("-packages/").map(|(_, rest)| rest);
    let first_part = in_package.unwrap_or(file).split('/').next().unwrap_or_default();
    let is_standard =
        file.contains("/lib/python3") || STANDARD_LIBRARY.split_whitespace().any(|name| name == first_part);
    file.starts_with("<frozen")
        || matches!(first_part, "torch" | "torch_npu" | "mindspore")
        || in_package.is_none() && is_standard
}

pub(crate) struct Lines {
    pub frames: Vec<Frame>,
    /// For each kind of span, the line that it is itself, or the innermost one of its stack.
    pub of_kind: Vec<Option<LineId>>,
}

impl Lines {
    pub fn of(host: &Host, strings: &Strings) -> Self {
        let (mut frames, mut ids, mut files) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
        let mut is_users =
            |frame: &Frame| *files.entry(frame.file).or_insert_with(|| !is_framework_file(&strings[frame.file]));
        let line_of = |kind: &SpanKind| {
            let frame = match kind.stack {
                Some(stack) => host.stack(stack).iter().copied().find(&mut is_users)?,
                None if kind.category == Category::Python => {
                    Frame::parse(strings, &strings[kind.name]).filter(&mut is_users)?
                }
                None => return None,
            };
            Some(*ids.entry(frame).or_insert_with(|| {
                frames.push(frame);
                LineId::new(frames.len() - 1)
            }))
        };
        let of_kind = host.kinds().iter().map(line_of).collect();
        Self { frames, of_kind }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_in_an_installed_package_is_the_users() {
        let theirs = [
            "torch/nn/module.py",
            "/opt/lib/python3.9/site-packages/torch_npu/x.py",
            "/usr/lib/python3.9/os.py",
            "threading.py",
        ];
        let users = [
            "train.py",
            "vllm/worker.py",
            "/opt/lib/python3.9/site-packages/transformers/qwen.py",
            "/home/torch/net.py",
        ];
        assert_eq!((theirs.map(is_framework_file), users.map(is_framework_file)), ([true; 4], [false; 4]));
    }
}
