//! Types 6, 7, 9 and 10: what the collectives of all ranks say about ranks and links.

use npuprof_base::Error;
use npuprof_comm_analysis::{RankData, matrix, slow_links};

use crate::{DataType, Document, QueryJob, Question, Which};

pub fn answer(job: &QueryJob, question: &Question) -> Result<Document, Error> {
    let is_matrix = matches!(question.data_type, DataType::Matrix | DataType::CriticalMatrix);
    let is_critical = matches!(question.data_type, DataType::CriticalLinks | DataType::CriticalMatrix);
    job.ranks(question.rank)?;
    let all = job.ranks(Which::All)?;
    let scope = job.scope_or_all(&all, question)?;
    let loaded = job.load(&job.having(all.clone(), scope), |rank, profile, device| {
        (rank.id, RankData::of(profile, device, rank.site, rank.id, scope.window(rank.graph)))
    })?;
    let (silent, loaded): (Vec<_>, Vec<_>) = loaded.into_iter().partition(|(_, data)| data.is_empty());
    let (ids, ranks): (Vec<_>, Vec<_>) = loaded.into_iter().unzip();
    let remedy = "collect with --task-time=l1, and choose an iteration that communicates";
    let Some(&first) = ids.first() else {
        return Err(job.error("no collective's transfers were recorded there", remedy));
    };
    silent
        .iter()
        .for_each(|(id, _)| job.warn(false, format!("rank {id} has no collective there; the others are analysed")));
    job.warn_of_missing(&all, ranks.iter().map(RankData::group_size).max().unwrap_or(0));
    let path_of = is_critical.then(|| question.rank.one().unwrap_or(first));
    if let Some(id) = path_of.filter(|id| !ids.contains(id)) {
        return Err(job.error(format!("rank {id} has no collective there"), remedy));
    }
    let (stem, document) =
        if is_matrix { ("matrix", matrix(&ranks, path_of)) } else { ("communication", slow_links(&ranks, path_of)) };
    let file =
        if is_critical { scope.file(&format!("{stem}_cpa"), question.rank) } else { scope.file(stem, Which::All) };
    Ok((file, document))
}
