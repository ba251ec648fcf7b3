//! Type 2: the floating-point operations of one rank's AI Core, by operator type.

use std::collections::BTreeMap;

use npuprof_base::Error;
use npuprof_base::intervals::{Interval, Intervals};
use npuprof_capture::{Device, Profile, Sym};
use npuprof_system::numbers;
use serde_json::{Value, json};

use crate::scope::Scope;
use crate::{Document, QueryJob, Question, Which, round};

/// The other types are summed as `other`.
const MAX_TYPES: usize = 19;
const MILLION: f64 = 1e6;

#[derive(Clone, Copy, Default)]
struct Sum {
    operations: f64,
    micros: f64,
    tasks: u64,
}

impl Sum {
    fn plus(self, other: Self) -> Self {
        let (operations, micros) = (self.operations + other.operations, self.micros + other.micros);
        Self { operations, micros, tasks: self.tasks + other.tasks }
    }

    fn of(types: &[(String, Self)]) -> Self {
        types.iter().fold(Self::default(), |total, (_, sum)| total.plus(*sum))
    }
}

pub fn answer(job: &QueryJob, question: &Question) -> Result<Document, Error> {
    let ranks = [job.one_rank(question.rank)?];
    let scope = job.scope_or_all(&ranks, question)?;
    let mut types = job.load(&ranks, |_, profile, device| by_type(profile, device, scope))?.concat();
    if types.is_empty() {
        let remedy = "collect with --ai-core=on --aic-mode=task-based --aic-metrics=ArithmeticUtilization";
        return Err(job.error(format!("rank {} counted no floating-point operations there", ranks[0].id), remedy));
    }
    types.sort_by(|(_, a), (_, b)| b.operations.total_cmp(&a.operations));
    let total = Sum::of(&types);
    if types.len() > MAX_TYPES {
        let others = Sum::of(&types.split_off(MAX_TYPES));
        types.push(("other".into(), others));
    }
    let millions = |operations: f64| round(operations / MILLION, 6);
    let detail = |(name, sum): (String, Sum)| {
        let share = round(100.0 * numbers::share(sum.operations, total.operations), 2);
        json!({ name: { "fops_ratio": share, "op_count": sum.tasks, "fops": millions(sum.operations) } })
    };
    let info = json!({
        "total_fops": millions(total.operations),
        "total_time": round(total.micros, 6),
        "total_fops_speed": millions(numbers::share(total.operations, total.micros)),
        "total_op_count": total.tasks,
        "total_fops_avg": millions(total.operations / total.tasks as f64),
    });
    let details: Value = types.into_iter().map(detail).collect();
    Ok((scope.file("fops", Which::One(ranks[0].id)), json!([{ "total_fops_info": info }, { "details": details }])))
}

fn by_type(profile: &Profile, device: &Device, scope: Scope) -> Vec<(String, Sum)> {
    let spans: Intervals = scope.iterations(&device.graph).map(|iteration| iteration.span).collect();
    let mut types = BTreeMap::<&str, Sum>::new();
    for (index, task) in device.tasks.iter().enumerate() {
        let Some((operations, micros)) = device.counters.fops(index) else { continue };
        let launch = device.launch(task);
        let is_inside = scope.model.one().is_none_or(|model| {
            let begins_inside = spans.within(Interval { start: task.start, end: task.start + 1 }).next().is_some();
            begins_inside && launch.may_serve(model)
        });
        if is_inside {
            let op_type = profile.operator(launch).map_or(Sym::NA, |operator| operator.op_type);
            let sum = types.entry(&profile.strings[op_type]).or_default();
            *sum = sum.plus(Sum { operations, micros, tasks: 1 });
        }
    }
    types.into_iter().map(|(name, sum)| (name.into(), sum)).collect()
}
