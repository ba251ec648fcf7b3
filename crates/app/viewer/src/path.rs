//! The critical path of the job, as one track for each rank that it passes through.

use std::collections::BTreeMap;

use npuprof_causality::{Digest, JobGraph, Options, PathKind};
use npuprof_model::Strings;
use npuprof_tracks::{Event, Item, Track, TrackKind, Tracks};

use crate::Job;

/// What a kernel takes in the graph, with its launch, and in the path.
const BYTES_PER_KERNEL: usize = 400;

/// If the graphs of all steps would not fit in memory, it runs through only some.
pub(crate) fn of_job(job: &Job) -> &BTreeMap<u32, Tracks> {
    job.answers.path.get_or_init(|| {
        let options = Options { most_work: job.room / 2 / BYTES_PER_KERNEL / job.inputs.len(), modules: None };
        let (mut digests, mut is_whole) = (Vec::new(), true);
        for loaded in job.inputs.iter().flat_map(|input| job.in_passing(input.capture)) {
            for device in &loaded.trace.devices {
                is_whole &= device.kernels.len() <= options.most_work;
                digests.push((loaded.trace.id.capture, Digest::of(&loaded.trace, device, &device.steps, &options)));
            }
        }
        let (graph, strings) = (JobGraph::new(digests.iter().map(|(_, digest)| digest).collect()), Strings::default());
        let mut events = BTreeMap::<u32, Vec<Event>>::new();
        for segment in graph.critical_path() {
            let item = if segment.kind == PathKind::Host { Item::PathOnHost } else { Item::PathOnDevice };
            let event = Event { span: segment.span, item, name: strings.intern(segment.name) };
            events.entry(digests[segment.worker].0).or_default().push(event);
        }
        let name = if is_whole { "Critical path" } else { "Critical path of some steps" };
        let tracks = |(capture, mut events): (u32, Vec<Event>)| {
            events.sort_by_key(|event| event.span.start);
            let track = Track::new("path".into(), name, TrackKind::Path).with_events(events);
            (capture, Tracks { all: vec![track], strings: strings.clone() })
        };
        events.into_iter().map(tracks).collect()
    })
}
