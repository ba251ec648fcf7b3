//! The lanes that show parts of tasks: a kernel's first and last blocks, and the engines of a fused task.

use std::collections::BTreeSet;

use npuprof_capture::counters::{BlockEdges, FusedPart};
use npuprof_capture::device::DeviceType;
use npuprof_capture::{Device, Profile, Site, Sym};
use npuprof_sink::{Event, Lane, Thread, Value, Views, args};
use rustc_hash::FxHashMap;

use super::process;

pub(super) fn add<'a>(profile: &'a Profile, device: &'a Device, site: &'a Site, views: &mut Views<'a>) {
    views.lane(|| block_lane(profile, device, site));
    views.lane(|| fusion_lane(&device.counters.fused, site));
}

fn block_lane<'a>(profile: &'a Profile, device: &'a Device, site: &Site) -> Lane<'a> {
    const THREADS: [&str; 4] = ["AIC Earliest", "AIC Latest", "AIV Earliest", "AIV Latest"];
    let blocks = device.counters.blocks();
    let launch = |edges: &BlockEdges| device.launch(&device.tasks[edges.task as usize]);
    let threads = |edges: &BlockEdges| [1, 2].map(|thread| 2 * edges.kind as i64 + thread);
    let naming = move |edges: &BlockEdges| {
        (launch(edges).key.stream, profile.operator(launch(edges)).map_or(Sym::NA, |operator| operator.name))
    };
    let (mut names, mut used) = (FxHashMap::default(), BTreeSet::new());
    for edges in blocks {
        let (stream, name) = naming(edges);
        names.entry((stream, name)).or_insert_with(|| format!("Stream {stream} {}", &profile.strings[name]));
        used.extend(threads(edges));
    }
    let threads_used =
        used.into_iter().map(|id| Thread { id, name: THREADS[id as usize - 1].into(), sort_index: None });
    let lane = Lane { threads: threads_used.collect(), ..Lane::new("block_detail", process(site, "Block Detail", 34)) };
    lane.each(blocks, move |edges, events| {
        let (name, launch) = (&names[&naming(edges)], launch(edges));
        for (thread, block) in threads(edges).into_iter().zip([edges.earliest, edges.latest]) {
            events.add(&Event::span(name, thread, block.start, block.end).args(args![
                "Physic Stream Id" => launch.key.stream,
                "Task Id" => launch.key.task,
                "Batch Id" => launch.round,
                "Subtask Id" => launch.key.context,
                "Core Id" => block.core,
            ]));
        }
    })
}

fn fusion_lane<'a>(parts: &'a [FusedPart], site: &Site) -> Lane<'a> {
    const NAME: &str = "Fusion Task";
    let engines: BTreeSet<_> = parts.iter().map(|part| part.engine).collect();
    let names: FxHashMap<_, _> = engines.into_iter().map(|engine| (engine, format!("Fusion {engine}"))).collect();
    Lane::new("fusion_task", process(site, NAME, 35)).threads([(0, NAME.into())]).each(parts, move |part, events| {
        let (die, mission) = part.mission.unwrap_or_default();
        let all = args![
            "Task Id" => part.task,
            "Acc Id" => part.accelerator,
            "Task Type" => Value::Word(DeviceType::ShortStars(part.entry_type).name()),
            "Fusion Task Type" => Value::Word(part.engine),
            "Mission Id" => mission,
            "Ccu Die Id" => die,
        ];
        let args = if part.mission.is_some() { &all[..] } else { &all[..4] };
        events.add(&Event::span(&names[part.engine], 0, part.start, part.end).args(args));
    })
}
