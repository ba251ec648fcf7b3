//! A device's collectives.

use npuprof_capture::comm::codes::{DATA_TYPES, LINKS, RDMA_PAYLOAD, TRANSPORTS};
use npuprof_capture::{Device, NO_ID, Profile, comm};
use npuprof_exported::{Links, Movement, Transfer};
use npuprof_model::{Collective, LinkTraffic};

use crate::device::{known, launched};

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
    let (mut links, mut transfers) = (Links::new(&profile.strings), Vec::new());
    let with_links = |source| {
        let mut collective = describe(source);
        transfers.clear();
        for (plane, number) in device.comm.planes(source).zip(0..) {
            transfers.extend(plane.iter().map(|one| transfer(profile, device, one, number)));
        }
        links.describe(&mut collective, &transfers);
        collective
    };
    (device.comm.all().map(with_links).collect(), links.into_traffic())
}

fn transfer(profile: &Profile, device: &Device, source: &comm::Transfer, plane: u32) -> Transfer {
    let detail = device.comm.detail(source);
    let (name, transport, link) =
        (&profile.strings[detail.name], TRANSPORTS.name(detail.transport), LINKS.name(detail.link));
    // Raw data tells a payload from a notify, so its size need not.
    let movement = match detail.rdma {
        RDMA_PAYLOAD => Movement::Rdma,
        _ => Movement::of(name.as_bytes(), transport.as_bytes(), link.as_bytes(), 0),
    };
    let rank = |rank| (rank != NO_ID).then_some(rank);
    Transfer {
        span: device.tasks[source.task as usize].span(),
        collective: source.collective,
        plane,
        stream: source.stream.into(),
        own_rank: rank(detail.local_rank),
        other_rank: rank(detail.remote_rank),
        bytes: detail.bytes,
        movement,
    }
}
