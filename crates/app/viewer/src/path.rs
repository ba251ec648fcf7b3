//! The critical path of the job: one track for each rank that it passes through, and the times that it lights there.

use std::collections::BTreeMap;

use npuprof_causality::{Digest, JobGraph, Options, PathKind, Segment, Site};
use npuprof_model::Strings;
use npuprof_tracks::{Event, Item, Track, TrackKind, Tracks};

use crate::Job;

/// What a kernel takes in the graph, with its launch, and in the path.
const BYTES_PER_KERNEL: usize = 600;
const PATH: &str = "path";

/// If the graphs of all steps would not fit in memory, it runs through only some.
pub(crate) fn of_job(job: &Job) -> &BTreeMap<u32, Tracks> {
    job.answers.path.get_or_init(|| {
        let most_work = job.room / 2 / BYTES_PER_KERNEL / job.inputs.len();
        let (options, mut workers, mut is_whole) =
            (Options { most_work, modules: None, has_sites: true }, Vec::new(), true);
        for loaded in job.inputs.iter().flat_map(|input| job.in_passing(input.capture)) {
            for device in &loaded.trace.devices {
                is_whole &= device.kernels.len() <= most_work;
                let digest = Digest::of(&loaded.trace, device, &device.steps, &options);
                workers.push((loaded.trace.id.capture, device.id, digest));
            }
        }
        let (graph, strings) = (JobGraph::new(workers.iter().map(|(.., digest)| digest).collect()), Strings::default());
        let mut segments = BTreeMap::<u32, Vec<Segment>>::new();
        graph.critical_path().into_iter().for_each(|one| segments.entry(workers[one.worker].0).or_default().push(one));
        let name = if is_whole { "Critical path" } else { "Critical path of some steps" };
        let tracks = |(capture, mut segments): (u32, Vec<Segment>)| {
            let (outline, mut events) = (job.outline(capture).ok()?, BTreeMap::<String, Vec<Event>>::new());
            segments.sort_by_key(|segment| segment.span.start);
            let mut reached = 0;
            for mut segment in segments {
                // The clocks of host and device differ a little, which would give the path a second lane.
                segment.span.start = segment.span.start.max(reached).min(segment.span.end);
                reached = segment.span.end;
                let item = if segment.kind == PathKind::Host { Item::PathOnHost } else { Item::PathOnDevice };
                let event = Event { span: segment.span, item, name: strings.intern(segment.name) };
                let keys = lit_by(&segment, workers[segment.worker].1, &outline.tracks);
                keys.into_iter()
                    .flatten()
                    .chain([PATH.into()])
                    .for_each(|key| events.entry(key).or_default().push(event));
            }
            let track = |(key, events): (String, _)| {
                let kind = if key == PATH { TrackKind::Path } else { TrackKind::Light };
                Track::new(key, name, kind).with_events(events)
            };
            Some((capture, Tracks { all: events.into_iter().map(track).collect(), strings: strings.clone() }))
        };
        segments.into_iter().filter_map(tracks).collect()
    })
}

/// The keys of the tracks that light a segment's thread, stream or lane. `timeline/light.js` is the other end.
fn lit_by(segment: &Segment, device: u16, outline: &Tracks) -> [Option<String>; 2] {
    let stream = |stream: u32| Some(format!("light.d{device}.s{stream}"));
    let lane = |track: &str, item: Item| {
        let track = outline.named(&format!("d{device}.{track}"))?;
        let mut lanes = track.lanes.iter();
        let lane =
            lanes.position(|lane| lane.nearest(segment.span.start).is_some_and(|at| lane.events()[at].item == item))?;
        Some(format!("light.{}.{lane}", track.key))
    };
    match segment.site {
        Site::Unknown => [None, None],
        Site::Thread(thread) => [Some(format!("light.t{thread}")), None],
        Site::Task(own) => [stream(own), None],
        Site::Kernel(place, own) => [stream(own), lane("kernels", Item::Kernel(place))],
        Site::Collective(place) => [lane("collectives", Item::Collective(place)), None],
    }
}
