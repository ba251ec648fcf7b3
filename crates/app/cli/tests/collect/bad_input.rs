//! Each mistake and each fault gets its code and one line, and the program goes on.

use std::fs;

use crate::records::stream;
use crate::sandbox::{Sandbox, succeed, text};
use crate::script::{SET_DEVICE, Transcript, WORK};

const FAILED: i64 = 405_091_711;
/// What the script gives for a null config.
const NULL: i64 = 1;
const INIT: &str = "aclgrphProfInit|out";
const CREATE: &str = "aclgrphProfCreateConfig|0|1|0x6";
const START: &str = "aclgrphProfStart|0";
const STOP: &str = "aclgrphProfStop|0";
const ACL_INIT: &str = "aclprofInit|out";

/// The last call alone fails.
#[track_caller]
fn assert_refused(transcript: &Transcript, code: i64, words: &str) {
    let (results, log) = (transcript.results(), &transcript.stderr);
    assert_eq!(results, [vec![0; results.len() - 1], vec![code]].concat(), "{words}: {log}");
    assert!(log.starts_with("npuprof: ") && log.contains(words) && log.lines().count() == 1, "{words}: {log}");
}

#[test]
fn wrong_calls() {
    let sandbox = Sandbox::with_script();
    fs::write(sandbox.path("file"), "").unwrap();
    let options = r#"MsprofInit|2|{"output":"out"}"#;
    let cases: &[(&[&str], i64, &str)] = &[
        (&[CREATE, START], FAILED, "call Init first"),
        (&[INIT, INIT], FAILED, "initialised already"),
        (&[INIT, CREATE, STOP], FAILED, "call Start first"),
        (&[INIT, CREATE, "aclgrphProfFinalize", START], FAILED, "call Init first"),
        (&[CREATE, STOP], 0, "nothing to stop"),
        (&["aclgrphProfFinalize"], 0, "nothing to finalise"),
        (&[options, INIT], FAILED, "use one way only"),
        (&[options, "aclgrphProfFinalize"], 100_042, "use one way only"),
        (&[INIT, "aclgrphProfStart|-1"], FAILED, "config is null"),
        (&[INIT, "aclgrphProfStop|-1"], FAILED, "config is null"),
        (&[INIT, CREATE, "aclgrphProfDestroyConfig|0", CREATE, START], FAILED, "was destroyed"),
        (&[CREATE, "aclgrphProfDestroyConfig|0", "aclgrphProfDestroyConfig|0"], FAILED, "was destroyed"),
        (&["aclgrphProfCreateConfig|1|1|0x2"], NULL, "no device 1"),
        (&["aclgrphProfCreateConfig|0,0|1|0x2"], NULL, "listed twice"),
        (&["aclgrphProfCreateConfig||1|0x2"], NULL, "at least one device"),
        (&["aclgrphProfInit|missing"], FAILED, "does not exist"),
        (&["aclgrphProfInit"], FAILED, "null or empty"),
        (&["aclgrphProfInit|out|2"], FAILED, "length is given as 2"),
        (&[INIT, "aclgrphProfCreateConfig|0|7|0x4", START], FAILED, "the Ascend 910B has"),
        (
            &[INIT, CREATE, "aclgrphProfCreateConfig|0|1|0x800", START, "aclgrphProfStop|1"],
            FAILED,
            "config that Start got",
        ),
        (&["aclprofInit|out|9"], 100_000, "length is given as 9"),
        (&[ACL_INIT, ACL_INIT], 100_002, "initialised already"),
        (&["aclprofInit|a;b"], 100_003, "contains ';'"),
        (&["aclprofInit|file/below", "aclprofStart|-1"], 100_003, "Not a directory"),
        (&[options, ACL_INIT], 100_042, "use one way only"),
        (&["aclprofWarmup|-1"], 100_043, "call Init first"),
        (&[ACL_INIT, "aclprofCreateConfig|0|1|0x10000", "aclprofStart|0"], 200_007, "0x10000 are unknown"),
        (&[ACL_INIT, "aclprofCreateConfig|0|1|0x800", "aclprofStart|-1", "aclprofStart|0"], 100_010, "stop that one"),
        (&["aclprofDestroyConfig|-1"], 100_000, "config is null"),
        (&["aclprofSetConfig|17|1"], 100_000, "not a setting"),
        (&["aclprofSetConfig|3|0"], 100_010, "from 1 to 100 Hz"),
        (&[options, "MsprofNotifySetDevice|9|1"], 3, "no device 9"),
    ];
    cases.iter().for_each(|(calls, code, words)| assert_refused(&sandbox.script(&[], calls), *code, words));
    let reentered = sandbox.script(&[], &["MsprofRegisterCallback|99", ACL_INIT, "aclprofStart|-1", SET_DEVICE]);
    assert!(reentered.stderr.contains("inside a profiling callback"));
    assert_refused(&sandbox.script(&[("PROFILING_MODE", "dynamic")], &[INIT]), 200_006, "the launcher decides");
}

#[test]
fn malformed_options() {
    let sandbox = Sandbox::with_script();
    for (options, words) in [
        (r#"{"output":"out""#, "no JSON object"),
        ("[]", "no JSON object"),
        ("{}", "need \"output\""),
        (r#"{"output":7}"#, "7 is not a string"),
        (r#"{"output":"out","colour":"on"}"#, "\"colour\": there is no such option"),
        (r#"{"output":"out","switch":"on"}"#, "\"switch\": there is no such option"),
        (r#"{"output":"out","aicpu":"yes"}"#, "neither \"on\" nor \"off\""),
        (r#"{"output":"out","task_time":"l9"}"#, "\"l9\" is not one of"),
        (r#"{"output":"out","dvpp_freq":"50"}"#, "not a whole number"),
        (r#"{"output":"out","dvpp_freq":0}"#, "from 1 to 100 Hz"),
        (r#"{"output":"out","aic_metrics":"Speed"}"#, "the Ascend 910B has"),
        (r#"{"output":"out","sys_lp_freq":10}"#, "the Ascend 910B does not support it"),
    ] {
        assert_refused(&sandbox.script(&[], &[&format!("MsprofInit|2|{options}")]), 3, words);
        assert_eq!(sandbox.captures().len(), 0);
    }
    let transcript = sandbox.script(&[], &[r#"MsprofInit|2|{"output":"out","storage_limit":"1MB"}"#]);
    assert_refused(&transcript, 0, "is ignored");
    assert_refused(&sandbox.script(&[("PROFILER_SAMPLECONFIG", "{")], &["MsprofInit|255"]), 3, "not a JSON object");
}

#[test]
fn a_driver_that_cannot_start_leaves_nothing_behind() {
    let sandbox = Sandbox::with_script();
    let start = [SET_DEVICE, INIT, CREATE, START];
    for (variable, calls, words) in [
        (("MOCK_CHIP", "99"), &start[..2], "chip 99"),
        (("MOCK_DEVICES", "0"), &start[..2], "no Ascend driver or device"),
        (("MOCK_FAULT", "busy"), &start[..], "stop the other profiler"),
        (("MOCK_FAULT", "list"), &start[..], "did not list its channels"),
    ] {
        assert_refused(&sandbox.script(&[variable], calls), FAILED, words);
        assert_eq!(sandbox.captures().len(), 0);
    }
}

#[test]
fn without_a_driver_both_modes_fail_with_one_line() {
    let sandbox = Sandbox::new();
    let source = "#include <ge/ge_prof.h>\n#include \"reporting.h\"\nGraphOptions options = {\"0\", \"{}\"};\n\
        int main() { return ge::aclgrphProfInit(\"out\", 3) != ge::GE_PROF_FAILED || MsprofInit(2, &options, 4096) != 5; }";
    fs::write(sandbox.path("absent.cpp"), source).unwrap();
    sandbox.compile(&sandbox.path("absent.cpp"), "absent", &["-lmsprofiler"]);
    let log = text(&succeed(&mut sandbox.command(sandbox.path("absent"))).stderr);
    assert_eq!(log.lines().map(|line| line.contains("no Ascend driver")).collect::<Vec<_>>(), [true, true], "{log}");
}

#[test]
fn a_driver_that_fails_midway_fails_the_stop_and_the_data_so_far_is_kept() {
    let sandbox = Sandbox::with_script();
    fs::write(sandbox.path("0.50"), vec![7; 250_000]).unwrap();
    for (fault, words, kept) in
        [("read", "reading it returned -1", 100_003), ("stop", "stopping it returned -1", 250_000)]
    {
        let calls = [SET_DEVICE, INIT, CREATE, START, "report|1|10000|1|256|1", STOP];
        assert_refused(&sandbox.script(&[("MOCK_FAULT", fault), ("MOCK_DATA", ".")], &calls), FAILED, words);
        let capture = sandbox.capture();
        assert_eq!(stream(&capture.join("device_0"), "stars_soc.data.0").len(), kept);
        assert_eq!(stream(&capture.join("host"), "aging.additional.tensor_info").len(), 256);
        assert!(capture.join("host/end_info").exists());
    }
}

#[test]
fn a_full_disk_fails_the_stop_and_leaves_whole_records() {
    let sandbox = Sandbox::with_script();
    let mut limited = sandbox.command("sh");
    limited.args(["-c", "ulimit -f 1024 && exec \"$@\"", "sh", "./script", SET_DEVICE, INIT, CREATE, START]);
    let transcript = sandbox.transcribe(limited.args([WORK, "report|1|10000|1|256|20000", STOP]));
    assert_refused(&transcript, FAILED, "bytes of data were lost");
    let kept = stream(&sandbox.capture().join("host"), "aging.additional.tensor_info").len();
    assert!(kept > 0 && kept.is_multiple_of(256), "{kept}");
}
