//! Task ids that repeat, and task logs that do not come in tidy pairs.

use npuprof_sim::{ASCEND_910A, ASCEND_910B, Core, Edge, Operator, Setup, Span, TaskId, TaskKind, US};

use crate::export::Export;
use crate::inputs::{Input, STREAM, Script, launch_in, operator, run_in};

const KIND: TaskKind = TaskKind::VECTOR_CORE;

fn skip_to_wrap(script: &mut Script, round: i64) {
    script.capture.seek_task(TaskId { stream: STREAM, task: (round as u32) << 16 | 0xFFFD });
}

/// Asserts that the kernels of a script come out right with no finding, under both kinds of scheduler that wrap.
fn assert_right(play: impl Fn(&mut Script)) {
    for hardware in [ASCEND_910B, ASCEND_910A] {
        let input = Input::scripted(Setup::on(hardware), &play);
        assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels, "on {}", hardware.chip().name);
    }
}

#[test]
fn task_ids_wrap_more_than_once() {
    assert_right(|script| {
        for round in 0..4 {
            skip_to_wrap(script, round);
            (0..5).for_each(|place| script.kernel(5 * round + place));
        }
    });
}

#[test]
fn the_host_is_several_wraps_ahead_of_the_device() {
    assert_right(|script| {
        for slot in 0..15 {
            if slot % 5 == 0 {
                skip_to_wrap(script, slot / 5);
            }
            let (name, run) = (format!("queued{slot}"), run_in(100 + slot));
            let id = script.capture.kernel(&operator(&name), STREAM, launch_in(slot), run);
            script.expect(&name, id, run);
        }
    });
}

#[test]
fn a_stream_id_is_reused() {
    assert_right(|script| {
        for life in 0..3 {
            (0..3).for_each(|place| script.kernel(4 * life + place));
            script.capture.destroy_stream(STREAM, launch_in(4 * life + 3).start);
        }
    });
}

#[test]
fn a_stream_id_is_reused_with_no_word_of_its_destruction() {
    assert_right(|script| {
        for slot in 0..6 {
            script.capture.seek_task(TaskId { stream: STREAM, task: slot as u32 % 2 });
            script.kernel(slot);
        }
    });
}

/// A kernel whose edges `log` writes, between two sound ones.
fn amid_sound_kernels(log: impl FnOnce(&mut Script, TaskId, Span)) -> Input {
    Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        let id = script.launch("odd", 1);
        log(script, id, run_in(1));
        script.kernel(2);
    })
}

#[test]
fn of_two_starts_the_later_has_the_end() {
    let input = amid_sound_kernels(|script, id, run| {
        script.capture.log(id, KIND, Edge::Start, run.start - 10 * US);
        script.capture.run(id, KIND, run);
        script.expect("odd", id, run);
    });
    let export = Export::of(&input.path);
    export.lost("task-half-logged", "stars_soc");
    assert_eq!(export.kernels(), input.kernels);
    assert_eq!(export.health()["sources"]["device_0/stars_soc"]["skipped"]["start with no end"], 1);
}

#[test]
fn an_end_that_is_written_before_its_start_is_paired() {
    let input = amid_sound_kernels(|script, id, run| {
        script.capture.log(id, KIND, Edge::End, run.end);
        script.capture.settle();
        script.capture.log(id, KIND, Edge::Start, run.start);
        script.expect("odd", id, run);
    });
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
fn an_end_that_is_stamped_before_its_start_gives_no_negative_duration() {
    let input = amid_sound_kernels(|script, id, run| script.capture.run(id, KIND, Span::new(run.start, -5 * US)));
    let export = Export::of(&input.path);
    export.lost("task-half-logged", "stars_soc");
    assert_eq!(export.kernels(), input.kernels);
}

#[test]
fn a_kernel_that_still_runs_at_the_end_is_a_note() {
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        let id = script.launch("running", 1);
        script.capture.log(id, KIND, Edge::Start, run_in(1).start);
    });
    assert_eq!(Export::of(&input.path).complete(&["task-at-edge"]).kernels(), input.kernels);
}

#[test]
fn a_kernel_stamped_before_its_launch_keeps_its_name() {
    for (early, notes) in [(5 * US, &[][..]), (600 * US, &["kernel-before-launch"])] {
        let input = amid_sound_kernels(|script, id, _| {
            let run = Span::new(launch_in(1).start - early, 2 * US);
            script.capture.run(id, KIND, run);
            script.expect("odd", id, run);
        });
        assert_eq!(Export::of(&input.path).complete(notes).kernels(), input.kernels);
    }
}

#[test]
fn a_mixed_kernel_whose_context_record_is_lost_is_the_same_in_every_output() {
    let input = Input::scripted(Setup::default(), |script| {
        let id = script.capture.kernel(&Operator::new("Attention", Core::MixedCube), STREAM, launch_in(0), run_in(0));
        script.expect("Attention", id, run_in(0));
    });
    input.remove("host/data/aging.additional.context_id_info.slice_0");
    assert_eq!(Export::of(&input.path).kernels(), input.kernels);
}
