//! Marks and ranges, as both marker APIs record them. Nothing here takes a lock that threads share.

pub mod bridge;
pub mod domains;
pub mod stamps;
mod tickets;

use std::{env, ptr};

use npuprof_collect::config::Config;
use npuprof_collect::markers::{DomainFilter, SESSION_VARIABLE};
use npuprof_collect::pool::{EntryKind, Fault, Pool};

use crate::foreign::{Stream, trace_point};
use crate::guest::log;
use crate::rings::{LAUNCHER, Route};

/// What the device is asked to log for a mark, and at both ends of a range.
const MARK_TAG: u16 = 11;
const RANGE_TAG: u16 = 12;

/// A range's handle is its id, the ticket that holds its stream if it has one, and the pool that has its start.
const ID_BITS: u32 = 48;
const ID_MASK: u64 = (1 << ID_BITS) - 1;
const IS_LOCAL: u64 = 1 << 63;

/// Attaches to the pool of the launcher that started this process or an ancestor, if there is one.
pub fn join_launcher() {
    domains::create_default();
    let Some(session) = env::var(SESSION_VARIABLE).ok().and_then(|text| Config::from_json(&text).ok()) else { return };
    domains::set_filter(DomainFilter::new(&session));
    match Pool::attach(session.text("pool")) {
        Ok(pool) => LAUNCHER.set(Some(pool)),
        Err(error) => log(format_args!("markers are not recorded: the launcher's memory is out of reach: {error}")),
    }
}

/// Counts a call that cannot be recorded as asked.
#[cold]
pub fn count(fault: Fault) {
    if let Some(route) = Route::for_markers() {
        route.pool.count(fault);
    }
}

/// At most `limit` bytes of `text`, cut between characters.
#[inline]
pub fn shorten(text: &[u8], limit: usize) -> &[u8] {
    if text.len() <= limit {
        return text;
    }
    count(Fault::TooLong);
    let starts_character = |&at: &usize| text[at] & 0xC0 != 0x80;
    &text[..(limit.saturating_sub(3)..=limit).rev().find(starts_character).unwrap_or(limit)]
}

/// Records a mark or the start of a range, and returns its id.
#[inline(always)]
fn record(route: Route, kind: EntryKind, tag: u64, text: &[u8]) -> Option<u64> {
    route.with_producer(|producer| {
        let id = producer.new_id(route.pool);
        producer.push(route.pool, kind, [route.pool.now(), id, tag], text).then_some(id)
    })
}

fn on_device(route: Route, id: u64, tag: u16, stream: Stream) -> bool {
    let is_traced = trace_point(id, tag, stream);
    if !is_traced {
        route.pool.count(Fault::DeviceRefused);
    }
    is_traced
}

/// False if the mark, or its half on the device, is missing.
#[inline(always)]
pub fn mark(route: Route, kind: EntryKind, tag: u64, text: &[u8], stream: Stream) -> bool {
    record(route, kind, tag, text).is_some_and(|id| stream.is_null() || on_device(route, id, MARK_TAG, stream))
}

/// Returns the range's handle, or 0.
#[inline(always)]
pub fn start_range(route: Route, kind: EntryKind, tag: u64, text: &[u8], stream: Stream) -> u64 {
    let Some(id) = record(route, kind, tag, text) else { return 0 };
    let handle = id | if route.is_local { IS_LOCAL } else { 0 };
    if stream.is_null() { handle } else { handle | start_on_device(route, id, stream) << ID_BITS }
}

/// Returns the ticket under which the end will find the stream, or 0.
fn start_on_device(route: Route, id: u64, stream: Stream) -> u64 {
    let Some(ticket) = tickets::STREAMS.issue(id, stream.expose_provenance() as u64) else {
        route.pool.count(Fault::DeviceRefused);
        return 0;
    };
    if on_device(route, id, RANGE_TAG, stream) {
        return ticket.into();
    }
    tickets::STREAMS.redeem(ticket, id);
    0
}

#[inline]
pub fn end_range(handle: u64) {
    let (id, ticket) = (handle & ID_MASK, ((handle & !IS_LOCAL) >> ID_BITS) as u32);
    let stream = tickets::STREAMS.redeem(ticket, id);
    let Some(route) = Route::unless_closed(handle & IS_LOCAL != 0).filter(|_| handle != 0) else { return };
    if let Some(stream) = stream {
        on_device(route, id, RANGE_TAG, ptr::with_exposed_provenance_mut(stream as usize));
    }
    route.push(EntryKind::RANGE_END, [route.pool.now(), id, 0], &[]);
}
