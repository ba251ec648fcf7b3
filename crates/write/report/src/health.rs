//! What each rank lost, and what its profile lacks.

use std::collections::BTreeMap;

use npuprof_base::health::{Report, Severity, Status};
use npuprof_model::TraceId;
use serde_json::{Value, json};

use crate::rows::MAX_ROWS;

/// `read` has the health of each capture that could be read.
pub(crate) fn to_json(read: &BTreeMap<u32, Report>, inputs: &[TraceId]) -> Value {
    let reports = || inputs.iter().filter_map(|input| Some((input.rank, read.get(&input.capture)?)));
    let mut findings: Vec<_> =
        reports().flat_map(|(rank, report)| report.findings.iter().map(move |finding| (rank, finding))).collect();
    findings.sort_by_key(|(_, finding)| finding.severity != Severity::Loss);
    let rows = findings.iter().take(MAX_ROWS).map(|(rank, finding)| {
        let mut row = json!(finding);
        row["rank"] = json!(rank);
        row
    });
    let absent: BTreeMap<_, _> =
        reports().flat_map(|(_, report)| &report.absent).map(|absence| (&absence.output, &absence.why)).collect();
    let having = |wanted| {
        let status = |input: &TraceId| read.get(&input.capture).map_or(Status::Unusable, |report| report.status);
        npuprof_base::ranges(inputs.iter().filter(|input| status(input) == wanted).map(|input| input.rank))
    };
    json!({
        "partial": having(Status::Partial),
        "unusable": having(Status::Unusable),
        "findings": rows.collect::<Value>(),
        "all": findings.len(),
        "absent": absent.into_iter().take(MAX_ROWS).collect::<Vec<_>>(),
    })
}
