//! The lanes of markers, and the arrows from a thread to a stream.

use std::collections::BTreeSet;

use npuprof_capture::markers::{DeviceMarker, Family, Markers};
use npuprof_capture::{Nanos, Site};
use npuprof_sink::{Event, Lane, Phase, Process, Value, args};

use super::{CATEGORY, FILE};
use crate::views::hardware_process;

const SORT_INDEX: u32 = 6;

/// The lane is named after the profiled program.
pub fn on_host<'a>(markers: &'a Markers, site: &Site) -> Lane<'a> {
    let process = Process::new(site.pid, None, site.info.text("pid_name").unwrap_or_default(), SORT_INDEX);
    let threads = markers.threads().into_iter().map(|id| (id.into(), format!("Thread {id}")));
    Lane::new("msproftx", process).threads(threads).also_in(FILE).events(markers.host.len(), move |index, events| {
        let marker = &markers.host[index];
        let origin = markers.origin(marker);
        let span = Event::span(marker.message, origin.thread, marker.start, marker.end);
        let event = Value::Word(origin.event.name());
        match origin.family {
            Family::Mstx { domain } => events.add(&span.args(args!["event_type" => event, "domain" => domain])),
            Family::Msproftx { category, payload_type, message_type } => events.add(&span.args(args![
                "Category" => Value::Numbered("", category.into()),
                "Payload_type" => payload_type,
                "Payload_value" => marker.value,
                "Message_type" => message_type,
                "event_type" => event,
            ])),
        }
        if let Some(run) = markers.on_device(index).first() {
            events.add(&arrow(run, |id| Phase::FlowStart { id }, origin.thread, marker.start));
        }
    })
}

pub fn on_device<'a>(markers: &'a Markers, site: &Site) -> Lane<'a> {
    let runs: Vec<_> = markers.device.iter().filter(|run| run.device == site.id()).collect();
    let streams: BTreeSet<_> = runs.iter().map(|run| run.stream).collect();
    let threads = streams.into_iter().map(|id| (id.into(), format!("Stream {id}")));
    let lane = Lane { repeats_process: true, ..Lane::new("device_tx", hardware_process(site)) };
    lane.threads(threads).also_in(FILE).each(runs, move |run: &&DeviceMarker, events| {
        let span = Event::span(markers.message(run), run.stream, run.start, run.end);
        events.add(&span.args(args!["Physic Stream Id" => run.stream, "Task Id" => run.task]));
        events.add(&arrow(run, |id| Phase::FlowEnd { id }, run.stream.into(), run.start));
    })
}

fn arrow<'a>(run: &DeviceMarker, phase: fn(Value<'a>) -> Phase<'a>, thread: u32, time: Nanos) -> Event<'a> {
    let id = run.connection_id();
    Event::new(phase(Value::Numbered("", id)), Value::Numbered("MsTx_", id), thread, time).category(CATEGORY)
}
