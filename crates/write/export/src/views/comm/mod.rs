//! Communication: collectives and their transfers, and the work of CCUs and DPUs.

mod ccu;
mod dpu;
mod lane;
mod tables;

use npuprof_capture::comm::codes;
use npuprof_capture::{Profile, Sym};
use npuprof_sink::{Value, Views, json};

pub use self::lane::Layout;
use super::session::enumeration;

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    for (name, codes) in [
        ("ENUM_HCCL_DATA_TYPE", codes::DATA_TYPES),
        ("ENUM_HCCL_LINK_TYPE", codes::LINKS),
        ("ENUM_HCCL_RDMA_TYPE", codes::RDMA_TYPES),
        ("ENUM_HCCL_TRANSPORT_TYPE", codes::TRANSPORTS),
    ] {
        views.table(|| enumeration(name, codes.all()));
    }
    tables::add(profile, views);
    lane::add(profile, views);
    ccu::add(profile, views);
    dpu::add(profile, views);
}

/// The arguments of an event.
type Arguments<'a> = [(Value<'a>, Value<'a>)];

/// Arguments as the `args` column of a database has them: a JSON array of keys and values in turn.
fn arguments_text(profile: &Profile, arguments: &Arguments, text: &mut Vec<u8>) -> Sym {
    text.clear();
    for (key, value) in arguments {
        text.push(if text.is_empty() { b'[' } else { b',' });
        json::value(text, key, &profile.strings);
        text.push(b',');
        json::value(text, value, &profile.strings);
    }
    text.push(b']');
    profile.strings.intern(&String::from_utf8_lossy(text))
}
