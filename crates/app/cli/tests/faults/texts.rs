//! Names and messages reach every output as they were written.

use npuprof_sim::{Marker, Setup, Span, US};

use crate::export::{Export, nanos_of, sorted};
use crate::inputs::{Input, STREAM, epoch, launch_in};
use crate::support::nanos;

const HASHES: &str = "host/data/unaging.additional.hash_dic.slice_0";
const AWKWARD: [&str; 7] = [
    "a,b",
    "say \"hi\"",
    "two\nlines",
    "back\\slash\\",
    "scope:with:colons",
    "矩阵乘\t\u{1}",
    "'); DROP TABLE TASK; --</script>",
];

fn with_markers(messages: &[&str]) -> Input {
    Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        for (slot, message) in (1..).zip(messages) {
            script.capture.marker(&Marker::new(slot as u64, message, launch_in(slot)));
        }
    })
}

fn assert_messages(export: &Export, messages: &[&str]) {
    let rows = export.table("msprof_tx");
    assert_eq!(rows.iter().map(|row| &*row["message"]).collect::<Vec<_>>(), messages);
    let stored =
        export.select::<(String,)>("SELECT value FROM MSTX_EVENTS JOIN STRING_IDS ON id = message ORDER BY startNs");
    assert_eq!(stored.iter().map(|(message,)| message).collect::<Vec<_>>(), messages);
    let events = export.timeline();
    assert_eq!(messages.iter().find(|&&message| !events.iter().any(|event| event["name"] == message)), None);
}

#[test]
fn names_keep_their_commas_quotes_and_line_breaks() {
    let input = Input::scripted(Setup::default(), |script| {
        (0..).zip(AWKWARD).for_each(|(slot, name)| script.named(name, slot));
    });
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
fn a_name_is_no_formula_in_a_spreadsheet() {
    let input = Input::scripted(Setup::default(), |script| script.named("=1+1", 0));
    let export = Export::of(&input.path).complete(&[]);
    assert_eq!(export.table("op_summary")[0]["Op Name"], "'=1+1");
    assert!(export.timeline().iter().any(|event| event["name"] == "=1+1"));
}

#[test]
fn a_hash_that_the_dictionary_lacks_is_shown_as_its_number() {
    let mut input = Input::plain(3);
    let mut number = String::new();
    input.rewrite(HASHES, |bytes| {
        let text = String::from_utf8(bytes.clone()).unwrap();
        number = text.lines().find_map(|line| line.strip_suffix(":kernel1")).unwrap().into();
        *bytes = text.replace(&format!("{number}:kernel1\n"), "").into();
    });
    input.kernels[1].name = number;
    assert_eq!(Export::of(&input.path).complete(&["unknown-hash"]).kernels(), input.kernels);
}

#[test]
fn without_a_dictionary_times_are_kept_and_the_loss_is_told() {
    let input = Input::plain(3);
    input.remove(HASHES);
    let export = Export::of(&input.path);
    export.lost("no-dictionary", "hash_dic");
    assert!(export.kernels().iter().map(|kernel| kernel.start).eq(input.kernels.iter().map(|kernel| kernel.start)));
}

#[test]
fn messages_keep_their_commas_quotes_and_line_breaks() {
    assert_messages(&Export::of(&with_markers(&AWKWARD).path).complete(&[]), &AWKWARD);
}

#[test]
fn a_long_message_is_joined_although_its_records_part_inside_a_character() {
    let messages = ["推理".repeat(100), "x".repeat(155), "y".repeat(156), format!("{}🙂 end", "z".repeat(153))];
    let messages = messages.each_ref().map(String::as_str);
    assert_messages(&Export::of(&with_markers(&messages).path).complete(&[]), &messages);
}

#[test]
fn a_message_that_was_cut_inside_a_character_is_still_text() {
    let input = with_markers(&[&"推".repeat(60)]);
    input.rewrite("host/data/aging.additional.msproftx.slice_0", |bytes| bytes.truncate(256));
    let export = Export::of(&input.path);
    let message = export.table("msprof_tx")[0]["message"].clone();
    assert_eq!(message.trim_end_matches('\u{fffd}'), "推".repeat(51));
    assert_messages(&export, &[&message]);
}

#[test]
fn a_marker_id_that_a_graph_replays_gives_one_range_for_each_replay() {
    let replays = [1, 2, 3].map(|replay| Span::new(launch_in(replay).end, replay * 100 * US));
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        let (capture, host) = (&mut script.capture, launch_in(1));
        capture.marker(&Marker::new(7, "replayed", host));
        let first = capture.marker_on_stream(7, STREAM, host.start + US, replays[0].start);
        let last = capture.marker_on_stream(7, STREAM, host.end - US, replays[0].end);
        for replay in &replays[1..] {
            capture.pass_marker(7, first, replay.start);
            capture.pass_marker(7, last, replay.end);
        }
    });
    let export = Export::of(&input.path).complete(&[]);
    let truth = replays.map(|replay| (epoch(replay.start), replay.duration()));
    let lane = export.lane("Ascend Hardware");
    let ranges = lane.iter().filter(|event| event["name"] == "replayed" && event["ph"] == "X");
    assert_eq!(sorted(ranges.map(|event| (nanos_of(&event["ts"]), nanos_of(&event["dur"])))), truth);
    for row in export.table("msprof_tx") {
        let [start, end] = ["Device Start_time(us)", "Device End_time(us)"].map(|column| nanos(&row[column]));
        assert!(truth.contains(&(start, end - start)), "{row:?}");
    }
}
