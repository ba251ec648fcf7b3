//! Each kind of table, from its text to a trace.

use std::path::Path;

use npuprof_base::Health;
use npuprof_base::health::Status;
use npuprof_model::{Activity, Interval, Needs, ParallelGroup, Pool, Quantity, Source, Strings, Trace, TraceId};

use crate::{Table, TableKind, complete};

const EPOCH: i64 = 1_764_246_877_000_000_000;

fn empty_trace() -> Trace {
    Trace::new(TraceId { source: Source::Text, ..TraceId::default() }, Strings::default(), Health::new(Path::new("")))
}

fn completed(mut trace: Trace, files: &[&str]) -> Trace {
    let tables: Vec<_> = files.iter().map(|text| Table::from_bytes("table.csv", text.as_bytes()).unwrap()).collect();
    complete(&mut trace, &tables, Needs::ALL);
    trace.finish();
    trace
}

fn read(files: &[&str]) -> Trace {
    completed(empty_trace(), files)
}

/// Two steps of 50 matrix products of 10.5 µs, each 2.25 µs after the one before, and a collective at each step's end.
fn kernel_cells() -> Vec<Vec<String>> {
    let header = "Step Id|Task ID|Stream ID|Name|Type|Accelerator Core|Start Time(us)|Duration(us)|Wait Time(us)|\
        Block Dim|Input Shapes|aicore_time(us)|aic_total_cycles|aic_mac_ratio|aiv_total_cycles|aiv_vec_ratio";
    let mut lines = vec![header.to_owned()];
    for place in 0..102 {
        let (step, start) = (1 + place / 51, EPOCH + 7 + place * 12_750);
        let times = format!("{}.{:03}\t|10.500|2.25", start / 1000, start % 1000);
        lines.push(match place % 51 {
            50 => format!(
                "{step}|N/A|N/A|hcom_allReduce__612_{step}_1|hcom_allReduce_|HCCL|{times}|0|N/A|N/A|N/A|N/A|N/A|N/A"
            ),
            _ => format!(
                "{step}|{place}|2|mm|MatMulV2|AI_CORE|{times}|20|\"{},8;\n8,4\"|10.0|330000|0.75|0|0.0",
                1 + place % 3
            ),
        });
    }
    lines.iter().map(|line| line.split('|').map(String::from).collect()).collect()
}

fn saved(rows: &[Vec<String>], separator: u8) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn facts(trace: &Trace) -> String {
    let (device, strings) = (&trace.devices[0], &trace.strings);
    let kernels = device.kernels.iter().map(|kernel| (kernel.span, kernel.task, trace.op(kernel).inputs.shapes_text()));
    let mut counters: Vec<_> =
        device.counters.all.iter().map(|counter| (&strings[counter.name], counter.values[99].to_string())).collect();
    counters.sort();
    format!("{:?} {counters:?} {:?} {}", kernels.collect::<Vec<_>>(), device.steps, trace.health.report().status)
}

#[test]
fn a_kernel_table_gives_kernels_collectives_steps_and_the_chip() {
    let trace = read(&[&saved(&kernel_cells(), b',')]);
    let device = &trace.devices[0];
    assert_eq!((device.kernels.len(), device.collectives.len(), trace.ops.len()), (100, 2, 3));
    assert_eq!(device.kernels[1].span, Interval { start: EPOCH + 12_757, end: EPOCH + 23_257 });
    assert_eq!(trace.op(&device.kernels[1]).inputs.shapes, [[2, 8], [8, 4]]);
    assert_eq!(
        device.steps.iter().map(|step| (step.id, step.window.duration())).collect::<Vec<_>>(),
        [(1, 648_000), (2, 650_250)]
    );
    assert_eq!(device.counters.named(&trace.strings, "aic_mac_ratio").unwrap()[0], 0.75);
    assert_eq!(device.counters.named(&trace.strings, "aiv_vec_ratio"), None);
    assert_eq!((device.hardware.cube_cores, device.hardware.mhz), (Some(20), Some(1650.0)));
    assert_eq!(&trace.strings[device.collectives[0].group.unwrap()], "612");
}

#[test]
fn kernels_that_do_not_fill_a_chip_give_its_clock_and_no_peak() {
    let half = saved(&kernel_cells(), b',').replace(",20,\"", ",10,\"").replace("330000", "165000");
    let hardware = read(&[&half]).devices.remove(0).hardware;
    assert_eq!((hardware.mhz, hardware.peak_flops), (Some(1650.0), None));
}

#[test]
fn a_table_that_a_spreadsheet_saved_gives_the_same() {
    let cells = kernel_cells();
    let changed = |change: &dyn Fn(usize, &mut Vec<String>)| {
        let mut rows = cells.clone();
        rows.iter_mut().enumerate().for_each(|(place, row)| change(place, row));
        rows
    };
    let shouted =
        changed(&|place, row| row.iter_mut().filter(|_| place == 0).for_each(|name| *name = name.to_uppercase()));
    let with_commas = changed(&|_, row| row.iter_mut().for_each(|cell| *cell = cell.replace('.', ",")));
    let plain = saved(&cells, b',');
    let variants = [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        format!("My profile\n\n{plain},,,\n\n"),
        plain.replace('\n', "\r").trim_end().into(),
        saved(&cells, b'|').replace('|', ", ").replace(", N/A", ",  N/A"),
        saved(&cells, b'\t'),
        saved(&shouted, b';'),
        saved(&with_commas, b';'),
        saved(&changed(&|_, row| row.reverse()), b','),
    ];
    let expected = facts(&read(&[&plain]));
    for (place, variant) in variants.iter().enumerate() {
        assert_eq!(facts(&read(&[variant])), expected, "variant {place}");
    }
}

#[test]
fn thousands_may_be_set_apart_where_that_is_not_ambiguous() {
    let durations = |rows: &str| {
        let trace = read(&[&format!("Name;Start Time(us);Duration(us)\n{rows}")]);
        let kernels = trace.devices[0].kernels.iter();
        (Vec::from_iter(kernels.map(|kernel| kernel.span.duration())), trace.health.report().status)
    };
    for rows in ["a;1;2,209.224\nb;9000;6.24\n", "a;1;2.209,224\nb;9000;6,24\n", "a;1;2\u{a0}209,224\nb;9000;6,24\n"] {
        assert_eq!(durations(rows), (vec![2_209_224, 6240], Status::Complete), "{rows}");
    }
    let unclear = read(&["Name;Start Time(us);Duration(us)\na;1;2,209\nb;9000;6.24\n"]).health.report();
    let cause = "line 2: Duration(us) is \"2,209\", which may have decimals or a thousands separator";
    assert_eq!((unclear.status, &*unclear.findings[0].cause), (Status::Partial, cause));
}

#[test]
fn rounded_start_times_are_rebuilt_from_durations_and_waits() {
    let roundings: [fn(&str) -> String; 2] = [|_| "1.76425E+15".into(), |start| format!("{}0", &start[..15])];
    for round in roundings {
        let mut cells = kernel_cells();
        cells[1..].iter_mut().for_each(|row| row[6] = round(&row[6]));
        let trace = read(&[&saved(&cells, b',')]);
        let time = Activity::of(&trace.devices[0]).of_step(&trace.devices[0].steps[1]);
        assert_eq!((time.computing_ns, time.exposed_ns, time.idle_ns), (525_000, 10_500, 114_750));
        let report = trace.health.report();
        assert_eq!((report.status, &*report.findings[0].code), (Status::Complete, "rounded-start-times"));
    }
}

#[test]
fn rounded_rows_in_another_order_get_a_warning_of_their_own() {
    let mut cells = kernel_cells();
    cells[1..].iter_mut().for_each(|row| row[6] = "1.76425E+15".into());
    let is_warned =
        |cells: &[Vec<String>]| read(&[&saved(cells, b',')]).health.report().findings[0].cause.contains("sorted");
    assert!(!is_warned(&cells));
    cells[1..].reverse();
    assert!(is_warned(&cells));
}

#[test]
fn a_bad_row_and_a_cut_end_are_losses_that_name_their_lines() {
    let text = "Name,Start Time(us),Duration(us),Block Dim\r\na,10,1,1\r\n\r\nb,20,#VALUE!,1\r\nc,30,1,1\r\nd,40,1";
    let trace = read(&[text]);
    let causes: Vec<_> = trace.health.report().losses().map(|finding| finding.cause.clone()).collect();
    assert_eq!(trace.devices[0].kernels.len(), 2);
    assert_eq!(
        causes,
        ["line 4: Duration(us) is \"#VALUE!\", which is not a valid number", "line 6: the file ends within this row"]
    );
}

#[test]
fn a_table_completes_the_kernels_of_a_timeline_and_counts_none_twice() {
    let timeline = || {
        let mut trace = empty_trace();
        let table =
            Table::from_bytes("", b"Device_id,Stream ID,Name,Start Time(us),Duration(us)\n3,7,a,10.2,1\n3,7,b,20,1\n");
        complete(&mut trace, &[table.unwrap()], Needs::ALL);
        trace.devices[0].kernels[0].launched.call = Some(5);
        trace
    };
    let trace = completed(timeline(), &["Name,Type,Start Time(us),Duration(us)\na,Add,10,1\nc,Mul,30,1\n"]);
    let describe = |kernel: &npuprof_model::Kernel| {
        (trace.op(kernel).op_type.map(|name| &trace.strings[name]), kernel.stream, kernel.launched.call)
    };
    let kernels: Vec<_> = trace.devices.iter().flat_map(|device| &device.kernels).map(describe).collect();
    assert_eq!(kernels, [(Some("Add"), 7, Some(5)), (None, 7, None), (Some("Mul"), 0, None)]);

    let rounded = completed(timeline(), &["Name,Type,Task Type,Duration(us)\nb,Mul,AI_CORE,1\na,Add,AI_CORE,1\n"]);
    let starts: Vec<_> =
        rounded.devices[0].kernels.iter().map(|kernel| (kernel.span.start, kernel.launched.call)).collect();
    assert_eq!(starts, [(10_200, Some(5)), (20_000, None)]);
    assert!(rounded.devices[0].kernels.iter().all(|kernel| rounded.op(kernel).op_type.is_some()));

    let mixed_up = completed(timeline(), &["Name,Type,Start Time(us),Duration(us)\na,Add,9000,1\n"]);
    assert_eq!(
        (mixed_up.devices[0].kernels.len(), &*mixed_up.health.report().findings[0].code),
        (2, "table-of-another-run")
    );
}

const COLLECTIVES: &str = r#"{"step3": {"p2p": {"hcom_send__128_0_1@3985310405473756128": {
    "Communication Time Info": {"Start Timestamp(us)": 1764246877076689.8, "Elapse Time(ms)": 1.5},
    "Communication Bandwidth Info": {"HCCS": {"Transit Size(MB)": 8.388608}, "SDMA": {"Transit Size(MB)": 8.388608},
    "RDMA": {"Transit Size(MB)": 1e-6}}}, "Total Op Info": {"Communication Time Info": {"Elapse Time(ms)": 1.5}}}}}"#;

#[test]
fn step_times_and_communication_alone_make_a_trace() {
    let link = r#"{"0-1": {"Transport Type": "HCCS", "Transit Size(MB)": 2, "Transit Time(ms)": 0.5}}"#;
    let links = format!(
        r#"{{"step3": {{"p2p": {{"send-top1@7": {link}, "send-total@7": {link}, "receive-total@7": {link}}}}}}}"#
    );
    let steps = "Device_id,Step,Computing,Communication(Not Overlapped),Communication,Free,Preparing\n4,3,7000,1000,1500,2000,50\n";
    let mut trace = empty_trace();
    let info = serde_json::json!({"group_name_19": {"group_name": "pp", "global_ranks": [0, 2]}});
    trace.groups = ParallelGroup::all_in(&info).unwrap();
    let trace = completed(trace, &[steps, COLLECTIVES, &links]);
    let device = &trace.devices[0];
    let (step, send) = (device.steps[0], &device.collectives[0]);
    assert_eq!(
        (device.id, step.id, step.stated.unwrap().duration_ns, step.stated.unwrap().idle_ns),
        (4, 3, 10_050_000, 2_050_000)
    );
    assert_eq!((send.span.start, step.window.overlap(send.span)), (1_764_246_877_076_689_800, 1_500_000));
    assert_eq!((send.link_bytes, send.group_size, send.peer), (Some(8_388_609), Some(2), Some(1)));
    assert_eq!(
        device.traffic.iter().map(|link| (link.to, link.bytes, link.busy)).collect::<Vec<_>>(),
        [(1, 4_000_000, 1_000_000)]
    );
}

#[test]
fn a_cut_communication_file_gives_its_whole_entries() {
    let trace = read(&[&COLLECTIVES[..COLLECTIVES.len() - 30]]);
    assert_eq!((trace.devices[0].collectives.len(), trace.health.report().status), (1, Status::Partial));
}

#[test]
fn memory_tables_give_blocks_and_series() {
    let blocks = "Name,Size(KB),Allocation Time(us),Release Time(us),Device Type\n\
        aten::mul,0.5,10,20,NPU:1\ncann::Add,2,11,,NPU:1\n,4,,15,NPU:1\naten::ones,1,12,13,CPU\n";
    let record = "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Device Type\nPTA,10,1.5,2,NPU:1\nPTA+GE,10,9,9,NPU:1\n";
    let trace = read(&[blocks, record]);
    let device = &trace.devices[0];
    let found: Vec<_> =
        device.allocations.iter().map(|block| (block.bytes, block.start, block.end, block.pool)).collect();
    let expected = [
        (4096, None, Some(15_000), Pool::Framework),
        (512, Some(10_000), Some(20_000), Pool::Framework),
        (2048, Some(11_000), None, Pool::GraphEngine),
    ];
    assert_eq!((device.id, &found[..]), (1, &expected[..]));
    assert_eq!(device.series[0].quantity, Quantity::Allocated(Pool::Framework));
    assert_eq!(device.series[0].points, [(10_000, 1_572_864.0)]);
}

#[test]
fn the_blocks_of_msprof_op_add_up_to_their_kernel() {
    let info =
        "Op Name,Op Type,Task Duration(us),Block Dim,Device Id,Pid,Rated Freq,\ngemv,cube,494.239990,2,6,1,1800,\n";
    let pipes = "block_id,sub_block_id,aic_total_cycles,aic_cube_ratio,\n0,cube0,100,0.25,\n1,cube0,300,0.75,\n";
    let trace = read(&[info, pipes]);
    let device = &trace.devices[0];
    let counter = |name| device.counters.named(&trace.strings, name).unwrap()[0];
    assert_eq!((device.id, device.kernels[0].span.duration(), device.counters.blocks.len()), (6, 494_240, 2));
    assert_eq!((counter("aic_total_cycles"), counter("aic_mac_ratio")), (400.0, 0.5));
}

#[test]
fn other_tables_are_not_taken_for_kernels() {
    let kind = |header: &str| Table::from_bytes("", header.as_bytes()).map(|table| table.kind);
    assert_eq!(kind("Op Name,Task Type,Task Start Time,Task Duration(us)\n"), Some(TableKind::Kernels));
    assert_eq!(kind("Name,Input Shapes,Host Self Duration(us),Device Total Duration(us)\n"), None);
    assert_eq!(kind("Device_id,Component,Timestamp(us),Total Reserved(MB),Device\n"), None);
    assert_eq!(kind("Device_id,kernel_name,kernel_type,task_time(us),task_start(us)\n"), None);
}
