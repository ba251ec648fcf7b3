//! The nodes of a device's streams. No source names the event that a wait is for, so times have to tell it.

use npuprof_base::Nanos;
use npuprof_model::{Interval, TaskKind};

use super::build::{After, Builder, LONGEST_LAG};
use super::events::{Events, Item, What};
use super::{Join, SETUP, Site, Work};

/// How many of the latest nodes are searched for the one that another waited for.
const SEARCHED: usize = 16;
/// With no launch to go by, a longer gap than this is taken to be the host's.
const LONGEST_QUEUED_GAP: Nanos = 5_000;

#[derive(Clone, Copy)]
pub(super) struct Ended {
    pub end: Nanos,
    pub node: u32,
    stream: usize,
}

pub(super) struct Streams {
    /// The last node of each.
    last: Vec<u32>,
    /// In order of end.
    ended: Vec<Ended>,
    /// The tasks that signal an event, with the times of their launches.
    records: Vec<(Ended, Nanos)>,
    /// The latest task that set a graph going.
    replay: Option<u32>,
    /// The collectives that are under way: their items and their arrivals.
    open: Vec<(u32, u32)>,
    /// How many launched items have ended.
    pub done: usize,
}

impl Streams {
    pub fn new(events: &Events) -> Self {
        let (ended, records, open) = (Vec::with_capacity(events.items.len()), Vec::new(), Vec::new());
        Self { last: vec![Builder::ORIGIN; events.streams], ended, records, replay: None, open, done: 0 }
    }

    /// The latest first.
    pub fn ended_by(&self, time: Nanos) -> impl Iterator<Item = Ended> {
        let near = self.ended.len().saturating_sub(SEARCHED);
        let from = if self.ended.get(near).is_some_and(|one| one.end <= time) { near } else { 0 };
        let count = from + self.ended[from..].partition_point(|one| one.end <= time);
        self.ended[..count].iter().rev().take(SEARCHED).copied()
    }
}

impl Builder<'_> {
    /// What an item had to wait for before it started.
    fn before(&mut self, item: &Item) -> [After; 2] {
        let (start, gap) = (item.span.start, self.events.gap);
        let launch = match item.launch {
            Some(launch) => self.threads.launches[launch as usize].map(|node| (node, self.events.latency)),
            None => self.streams.replay.filter(|_| item.launched.graph.is_some()).map(|node| (node, gap)),
        };
        let mut after = [Some((self.streams.last[item.stream], gap)), launch];
        let longest = if launch.is_some() { LONGEST_LAG } else { LONGEST_QUEUED_GAP };
        let Some(ready) = self.ready(after).filter(|ready| start - ready > longest) else { return after };
        // It may have waited for another stream, through an event that the source does not show.
        let other = self.streams.ended_by(start).find(|other| other.stream != item.stream);
        if let Some(other) =
            other.filter(|other| other.end > ready && (launch.is_none() || start - other.end <= longest))
        {
            let own = if launch.is_some() { Some((self.add_until(after, ready, self.joint), 0)) } else { after[0] };
            after = [own, Some((other.node, gap))];
        }
        if self.ready(after).is_some_and(|ready| start - ready > longest) {
            // A task that is slow to reach an idle stream would be on its way while a busy stream works.
            if after[1] == launch && self.ready([None, launch]) == self.ready(after) {
                return [after[0], Some((self.add_until([None, launch], start, self.joint), 0))];
            }
            let label = match launch {
                Some(_) => self.joint,
                None if self.is_setup(Interval { start: ready, end: start }) => self.labels.plain(Work::Blocked, SETUP),
                None => self.unrecorded,
            };
            let delay = self.add_until(after, start, label);
            self.count_host_work(delay);
            after = [Some((delay, 0)), None];
        }
        after
    }

    pub fn arrive(&mut self, place: u32) {
        let item = &self.events.items[place as usize];
        let after = self.before(item);
        let arrival = self.add(after, Interval { end: item.span.start, ..item.span }, self.joint);
        self.streams.open.push((place, arrival));
    }

    pub fn end_item(&mut self, place: u32) {
        let item = &self.events.items[place as usize];
        let node = match item.what {
            What::Collective(call) => {
                let Some(open) = self.streams.open.iter().rposition(|&(open, _)| open == place) else { return };
                let (_, arrival) = self.streams.open.swap_remove(open);
                let label = self.labels.plain(Work::Collective, "collective");
                let finish = self.add([Some((arrival, 0)), None], item.span, label);
                self.graph.joins.push(Join { call, arrival, finish });
                finish
            }
            What::Task(TaskKind::Wait, ..) => self.wait(item),
            What::Task(kind, name, _) => {
                let label =
                    self.labels.named(if kind == TaskKind::KernelPart { Work::Kernel } else { Work::Task }, name);
                let after = self.before(item);
                self.add(after, item.span, label)
            }
            What::Kernel(kernel) => {
                let label = self.labels.kernel(&self.device.kernels[kernel as usize], self.is_fusible[kernel as usize]);
                self.graph.has_replays_in_modules |=
                    item.launched.graph.is_some() && self.labels.all[label as usize].module.is_some();
                let after = self.before(item);
                self.add(after, item.span, label)
            }
        };
        self.locate(node, |builder| match item.what {
            What::Kernel(place) => Some(Site::Kernel(place, builder.device.kernels[place as usize].stream)),
            What::Task(.., stream) => Some(Site::Task(stream)),
            What::Collective(_) => None,
        });
        let ended = Ended { end: item.span.end, node, stream: item.stream };
        match item.what {
            What::Task(TaskKind::Record, ..) => self.streams.records.push((ended, item.launched.at)),
            What::Task(TaskKind::Replay, ..) => self.streams.replay = Some(node),
            _ => {}
        }
        self.streams.done += usize::from(item.launch.is_some());
        self.streams.last[item.stream] = node;
        self.streams.ended.push(ended);
    }

    /// A wait that lasted was for what ended just before it did. Any other was for the event last recorded before it.
    fn wait(&mut self, item: &Item) -> u32 {
        let Interval { start, end } = item.span;
        let after = self.before(item);
        let begun = self.add(after, Interval { start, end: start }, self.joint);
        let latest = self.streams.ended_by(end).find(|other| other.stream != item.stream);
        let releaser = latest.filter(|other| other.end > start && end - other.end <= LONGEST_LAG);
        let records = self.streams.records.iter().rev().take(SEARCHED);
        let earlier = records.filter(|(record, at)| record.stream != item.stream && *at <= item.launched.at);
        let awaited =
            releaser.or_else(|| earlier.max_by_key(|(record, at)| (*at, record.end)).map(|&(record, _)| record));
        let label = self.labels.plain(Work::Task, "waits for events");
        self.add_until([Some((begun, 0)), awaited.map(|other| (other.node, 0))], end, label)
    }
}
