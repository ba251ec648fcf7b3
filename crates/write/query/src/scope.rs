//! The choice of a model and an iteration by `--model-id` and `--iteration-id`.

use npuprof_base::Error;
use npuprof_base::intervals::Interval;
use npuprof_capture::graph::{DeviceRecords, Iteration, Selection};

use crate::ranks::DeviceRank;
use crate::{QueryJob, Question, Which};

/// The model and the iteration that a question is about.
#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub model: Which,
    pub iteration: Which,
}

impl Scope {
    pub fn iterations(self, graph: &DeviceRecords) -> impl Iterator<Item = &Iteration> {
        let fits = |which: Which, id| which.one().is_none_or(|wanted| wanted == id);
        graph.iterations.all().iter().filter(move |it| fits(self.model, it.model) && fits(self.iteration, it.id))
    }

    /// From the start of its first iteration to the end of its last. `None` stands for the whole capture.
    pub fn window(self, graph: &DeviceRecords) -> Option<Interval> {
        let spans = self.iterations(graph).map(|iteration| iteration.span);
        spans.reduce(Interval::hull)
    }

    /// The name of a document about this scope.
    pub fn file(self, stem: &str, rank: Which) -> String {
        format!("{stem}_{rank}_{}_{}.json", self.model, self.iteration)
    }
}

impl QueryJob {
    /// By default iteration 1 of model 1, or else the first of the model with the most.
    pub(crate) fn scope(&self, ranks: &[DeviceRank], question: &Question) -> Result<Scope, Error> {
        let devices: Vec<_> = ranks.iter().map(|rank| &rank.graph.iterations).collect();
        let has_first_model = devices.iter().any(|device| device.of(1).next().is_some());
        let model = question.model.and_then(Which::one).or(has_first_model.then_some(1));
        let selection = Selection { model, first: question.iteration.and_then(Which::one), count: 1 };
        let (model, ids) = selection.resolve(&devices).map_err(|(cause, remedy)| self.error(cause, remedy))?;
        let iteration = question.iteration.unwrap_or(Which::One(*ids.start()));
        Ok(Scope { model: Which::One(model), iteration })
    }

    /// As [`Self::scope`], but the whole capture where there are no iterations and none is asked for.
    pub(crate) fn scope_or_all(&self, ranks: &[DeviceRank], question: &Question) -> Result<Scope, Error> {
        let asks = [question.model, question.iteration].into_iter().flatten().any(|which| which != Which::All);
        match asks || ranks.iter().any(|rank| !rank.graph.iterations.all().is_empty()) {
            true => self.scope(ranks, question),
            false => Ok(Scope { model: Which::All, iteration: Which::All }),
        }
    }

    /// The ranks that have an iteration in the scope. Each of the others gets a warning.
    pub(crate) fn having<'a>(&self, mut ranks: Vec<DeviceRank<'a>>, scope: Scope) -> Vec<DeviceRank<'a>> {
        let Scope { model: Which::One(model), iteration } = scope else { return ranks };
        let what = iteration.one().map_or("no iteration".into(), |id| format!("no iteration {id}"));
        for rank in ranks.extract_if(.., |rank| scope.iterations(rank.graph).next().is_none()) {
            self.warn(false, format!("rank {} has {what} of model {model}; the others are analysed", rank.id));
        }
        ranks
    }
}
