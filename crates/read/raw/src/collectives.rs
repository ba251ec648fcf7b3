//! A device's collectives.

use npuprof_capture::comm::codes::DATA_TYPES;
use npuprof_capture::{Device, Profile, comm};
use npuprof_model::{Collective, LinkTraffic};

use crate::device::{known, launched};
use crate::links::Links;

pub(crate) fn of(profile: &Profile, device: &Device) -> (Vec<Collective>, Vec<LinkTraffic>) {
    let describe = |source: &comm::Collective| Collective {
        span: source.span(),
        launched: launched(0, source.call, source.model),
        name: source.name,
        op_type: known(source.op_type),
        stream: Some(device.comm.master_stream(source)),
        group: known(source.group.hash),
        group_name: known(source.group.name),
        group_size: (source.ranks > 0).then_some(source.ranks),
        elements: source.arguments.map(|given| given.elements),
        data_type: source.arguments.map(|given| profile.strings.intern(&DATA_TYPES.name(given.data_type))),
        algorithm: source.arguments.and_then(|given| known(given.algorithm)),
        is_point_to_point: source.is_point_to_point,
        is_retried: source.arguments.is_some_and(|given| given.retried),
        ..Collective::default()
    };
    let mut links = Links::new(&profile.strings, device);
    let with_links = |source| {
        let mut collective = describe(source);
        links.describe(source, &mut collective);
        collective
    };
    (device.comm.all().map(with_links).collect(), links.into_traffic())
}
