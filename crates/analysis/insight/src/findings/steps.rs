//! Steps that take longer than the others of their class.

use std::collections::BTreeMap;

use npuprof_base::ranges;
use npuprof_base::statistics::{median, share, total};
use npuprof_base::units::duration;
use npuprof_model::{Breakdown, Nanos, StepPhase};
use serde_json::json;

use super::{Finding, command};
use crate::Top;
use crate::summary::StepTime;

/// Times the median step of the same phase and token count.
const SLOW_STEP: f64 = 1.5;
const LEAST_CLASS: usize = 3;
const MAX_LISTED: usize = 8;

/// By how much a step, with the gap before it, is longer than the median of its class, if that has enough steps.
pub(super) fn excess(top: &Top, id: u64) -> Option<Nanos> {
    let (own, time) = (top.steps.iter().find(|step| step.step == id)?, |step: &StepTime| {
        step.time.duration_ns + step.gap_ns.unwrap_or(0)
    });
    let class = || top.steps.iter().filter(|step| (step.phase, step.tokens) == (own.phase, own.tokens));
    (class().count() >= LEAST_CLASS).then(|| time(own) - median(class().map(time)))
}

/// `known` has the stalls and retransmissions. A step that one of them makes slow is only its symptom.
pub(super) fn slow(top: &Top, known: &[Finding]) -> Option<Finding> {
    let mut classes = BTreeMap::<_, Vec<&StepTime>>::new();
    top.steps.iter().for_each(|step| classes.entry((step.phase, step.tokens)).or_default().push(step));
    let stalled = |step: &StepTime| {
        let is_event = |found: &&Finding| matches!(found.code, "host-stall" | "retransmission");
        let stalls = known.iter().filter(is_event).filter(|found| found.facts["step"] == step.step);
        stalls.map(|stall| stall.time_ns).max().unwrap_or(0)
    };
    let mut slow = Vec::new();
    for class in classes.values().filter(|class| class.len() >= LEAST_CLASS) {
        let usual = median(class.iter().map(|step| step.time.duration_ns));
        let is_slow = |step: &&&StepTime| share(step.time.duration_ns - stalled(step), usual) >= SLOW_STEP;
        slow.extend(class.iter().filter(is_slow).map(|&step| (step, usual, class)));
    }
    slow.sort_by_key(|(step, ..)| step.step);
    let &(slowest, usual_step, class) = slow.iter().max_by_key(|(step, usual, _)| step.time.duration_ns - usual)?;
    let usual = |part: usize| median(class.iter().map(|step| Breakdown::parts(&step.time)[part].1));
    let extras = slowest.time.parts().into_iter().enumerate().map(|(part, (name, time))| (time - usual(part), name));
    let ((extra, part), longest) = (extras.max()?, slowest.time.duration_ns);
    let [longest_text, usual_text, extra_text] = [longest, usual_step, extra].map(duration);
    let mut evidence = vec![format!(
        "It takes {longest_text} against {usual_text}, with {extra_text} more {} time.",
        part.to_lowercase()
    )];
    if slow.len() > 1 {
        let listed = ranges(slow.iter().take(MAX_LISTED).flat_map(|(step, ..)| u32::try_from(step.step)));
        let more = if slow.len() > MAX_LISTED { " and more" } else { "" };
        evidence.push(format!("{} of {} steps are slow: {listed}{more}.", slow.len(), top.steps.len()));
    }
    let lost = total(slow.iter().map(|(step, usual, _)| step.time.duration_ns - usual));
    let peers =
        if slowest.phase == StepPhase::Step { String::new() } else { format!(" {} step", slowest.phase.name()) };
    Some(Finding {
        code: "slow-steps",
        title: format!(
            "Step {} takes {:.1} times as long as the median{peers}",
            slowest.step,
            share(longest, usual_step)
        ),
        evidence,
        advice: "Look at it alone with --step.".into(),
        time_ns: lost,
        saves_ns: lost / top.steps.len() as Nanos,
        facts: json!({ "step": slowest.step, "step_ns": longest, "median_ns": usual_step, "slow_steps": slow.len() }),
        next: command("top", &["--step", &slowest.step.to_string()]),
        ..Finding::default()
    })
}
