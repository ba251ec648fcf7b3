//! The marks and ranges in `MSTX_EVENTS`.

use npuprof_model::{Marker, MarkerRun};

use crate::export::Export;

/// `runs` has the connection id of each run's marker.
pub fn read(export: &Export, mut runs: Vec<(u32, MarkerRun)>) -> Vec<Marker> {
    runs.sort_by_key(|&(id, _)| id);
    let (types, mut markers) = (export.enumeration("ENUM_MSTX_EVENT_TYPE"), Vec::new());
    export.database.events(
        "MSTX_EVENTS",
        ["startNs", "endNs", "eventType", "message", "globalTid", "domainId", "connectionId"],
        |&[start, end, event_type, message, thread, domain, id]| {
            let (span, id) = (start.until(end).or(start.until(start))?, id.id());
            let own = runs[runs.partition_point(|run| Some(run.0) < id)..].iter().take_while(|run| Some(run.0) == id);
            Some(Marker {
                span,
                name: export.sym(message),
                domain: export.recorded(domain),
                thread: thread.thread(),
                is_range: span.start < span.end || types.name(event_type.integer()).contains('/'),
                runs: own.map(|&(_, run)| run).collect(),
            })
        },
        |marker| markers.push(marker),
    );
    markers
}
