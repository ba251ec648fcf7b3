//! The events of one rank that match a query, in order of time.

use std::cell::LazyCell;

use npuprof_attribution::Attribution;
use npuprof_base::{LargeVec, glob_matches, order};
use npuprof_model::{Category, Nanos, SpanId, Trace};
use npuprof_tracks::Item;
use npuprof_utilisation::Utilisation;
use serde::{Deserialize, Serialize};

use crate::Job;
use crate::api::Refusal;
use crate::spot::{Located, Spot};

const FIELDS: [&str; 5] = ["type", "name", "shapes", "span", "module"];

/// The match of an index, which counts from the end if it is negative, or else the first from a time on.
#[derive(Deserialize)]
pub(crate) struct Question {
    capture: u32,
    query: String,
    index: Option<isize>,
    time: Option<Nanos>,
}

#[derive(Serialize)]
pub(crate) struct Match {
    total: usize,
    index: usize,
    spot: Option<Spot>,
}

/// Either words that a name must all contain, or exact values as in `type=MatMulV2 & shapes=16,64;64,8`.
#[derive(Debug, Default, PartialEq)]
struct Query {
    words: Vec<String>,
    fields: Vec<(&'static str, String)>,
}

impl Query {
    fn parse(text: &str) -> Self {
        let field_of = |part: &str| {
            FIELDS.into_iter().find_map(|field| Some((field, part.strip_prefix(field)?.strip_prefix('=')?.to_owned())))
        };
        let mut query = Self::default();
        if field_of(text).is_none() {
            query.words.extend(text.split_whitespace().map(str::to_lowercase));
            return query;
        }
        for part in text.split(" & ") {
            match (field_of(part), query.fields.last_mut()) {
                (None, Some((_, value))) => *value += &format!(" & {part}"),
                (field, _) => query.fields.extend(field),
            }
        }
        query
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value.as_str())
    }

    /// `values` has the fields that an event has. Those named in `later` are checked apart.
    fn admits(&self, values: &[(&str, &str)], later: &str) -> bool {
        let text = LazyCell::new(|| values.iter().map(|(_, value)| value.to_lowercase()).collect::<Vec<_>>().join(" "));
        self.words.iter().all(|word| text.contains(word))
            && self.fields.iter().all(|(field, value)| *field == later || values.contains(&(field, value)))
    }
}

pub(crate) fn answer(job: &Job, question: Question) -> Result<Match, Refusal> {
    // A rank that cannot be read has no match, and the search goes on to the next.
    let Ok(shelf) = job.shelf(job.input(question.capture)?.capture) else {
        return Ok(Match { total: 0, index: 0, spot: None });
    };
    let (trace, query) = (&shelf.loaded()?.trace, Query::parse(question.query.trim()));
    let mut found = on_host(trace, &query);
    found.extend((0..trace.devices.len()).flat_map(|device| on_device(trace, device, &query)));
    order::sort_by_key(&mut found, |&one| one);
    let time = job.origin().saturating_add(question.time.unwrap_or(Nanos::MIN));
    let index = match question.index {
        Some(index) => usize::try_from(index).unwrap_or(found.len().saturating_add_signed(index)),
        None => found.partition_point(|one| one.start < time),
    };
    Ok(Match { total: found.len(), index, spot: found.get(index).and_then(|&one| shelf.spot(one)) })
}

fn on_host(trace: &Trace, query: &Query) -> LargeVec<Located> {
    let (host, strings) = (&trace.host, &trace.strings);
    let module = query.field("module");
    let kinds = host.kinds().iter().map(|kind| {
        query.admits(&[("span", &strings[kind.name])], "module")
            && (module.is_none() || kind.category == Category::Module)
    });
    let (kinds, attribution) = (kinds.collect::<Vec<_>>(), LazyCell::new(|| Attribution::of(trace)));
    let is_module = |index, pattern| {
        attribution
            .module(SpanId::new(index))
            .is_some_and(|id| is_path(pattern, &attribution.modules()[id.index()].path))
    };
    let spans =
        host.spans().iter().enumerate().filter(|&(index, span)| {
            kinds[span.kind.index()] && module.is_none_or(|pattern| is_module(index, pattern))
        });
    let spans = spans.map(|(index, span)| (span.start, Item::Span(index as u32)));
    let markers =
        trace.markers.iter().zip(0..).filter(|(marker, _)| query.admits(&[("span", &strings[marker.name])], ""));
    let markers = markers.map(|(marker, index)| (marker.span.start, Item::Marker(index)));
    spans.chain(markers).map(|(start, item)| Located { start, device: None, item }).collect()
}

/// A `*` stands for any text within one name of the path.
fn is_path(pattern: &str, path: &str) -> bool {
    pattern.split('/').count() == path.split('/').count()
        && pattern.split('/').zip(path.split('/')).all(|(pattern, name)| glob_matches(pattern, name))
}

fn on_device(trace: &Trace, place: usize, query: &Query) -> LargeVec<Located> {
    let (device, strings) = (&trace.devices[place], &trace.strings);
    let ops = trace.ops.iter().map(|op| {
        let shapes = op.inputs.shapes_text().unwrap_or_default();
        let later = if shapes.is_empty() { "shapes" } else { "" };
        query.admits(&[("type", op.type_name(strings)), ("name", &strings[op.name]), ("shapes", &shapes)], later)
    });
    let (ops, utilisation) = (ops.collect::<Vec<_>>(), LazyCell::new(|| Utilisation::of(trace, device)));
    // A kernel with no shapes of its own has those of its operator.
    let has_shapes = |kernel, shapes| {
        !trace.op(kernel).inputs.shapes.is_empty()
            || utilisation.inputs(kernel).shapes_text().as_deref() == Some(shapes)
    };
    let kernels = device.kernels.iter().zip(0..).filter(|&(kernel, _)| {
        ops[kernel.op.index()] && query.field("shapes").is_none_or(|shapes| has_shapes(kernel, shapes))
    });
    let collectives = device
        .collectives
        .iter()
        .zip(0..)
        .filter(|(one, _)| query.admits(&[("type", one.type_name(strings)), ("name", &strings[one.name])], ""));
    let mut of_names = rustc_hash::FxHashMap::default();
    let tasks = device.tasks.iter().zip(0..).filter(|(task, _)| {
        *of_names.entry(task.name).or_insert_with(|| query.admits(&[("name", &strings[task.name])], ""))
    });
    let all = kernels
        .map(|(one, index)| (one.span.start, Item::Kernel(index)))
        .chain(collectives.map(|(one, index)| (one.span.start, Item::Collective(index))))
        .chain(tasks.map(|(one, index)| (one.span.start, Item::Task(index))));
    all.map(|(start, item)| Located { start, device: Some(place), item }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_match_parts_of_names_and_fields_match_whole_values() {
        let values = [("type", "MatMulV2"), ("name", "mm<A & B>"), ("shapes", "16,64")];
        let admits = |text| Query::parse(text).admits(&values, "");
        assert!(
            ["matmul  16,64", "type=MatMulV2", "type=MatMulV2 & name=mm<A & B> & shapes=16,64"].into_iter().all(admits)
        );
        assert!(!["matmul add", "type=MatMul", "span=MatMulV2", "type=MatMulV2 & shapes=16"].into_iter().any(admits));
        assert!(is_path("Net_0/Layer_*", "Net_0/Layer_3") && !is_path("Net_0/Layer_*", "Net_0/Layer_3/Linear_0"));
    }
}
