//! The user's marks and ranges: `msprof_tx`, `MSTX_EVENTS`, their rows of `TASK`, and their lanes.

mod lanes;
mod tables;

use npuprof_capture::Profile;
use npuprof_capture::markers::MarkerEvent;
use npuprof_sink::Views;

use super::session::enumeration;

/// The name of the table, and of the timeline that holds the markers alone.
const FILE: &str = "msprof_tx";
/// The type of a marker's task, and the category of the arrows that lead to it.
const CATEGORY: &str = "MsTx";

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.table(|| enumeration("ENUM_MSTX_EVENT_TYPE", (0..).zip(MarkerEvent::NAMES)));
    if let Some(site) = profile.session.host.as_ref().filter(|_| !profile.markers.host.is_empty()) {
        views.summary(|| tables::summary(&profile.markers));
        views.table(|| tables::events(&profile.markers, site));
        views.lane(|| lanes::on_host(&profile.markers, site));
    }
    if !profile.markers.device.is_empty() {
        views.table(|| tables::tasks(profile));
        profile.session.devices.iter().for_each(|site| views.lane(|| lanes::on_device(&profile.markers, site)));
    }
}
