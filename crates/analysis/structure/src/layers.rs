//! The layers within one pass.
//!
//! Some kernel runs once in every layer: the anchor. Each symbol is tried, the most frequent first, and the first that
//! cuts the pass into whole and similar layers is taken.
//!
//! ```text
//! embed │ norm mm attn mm add norm mm act mm add │ norm mm attn mm add norm mm act mm add │ norm mm sort
//!                  ▲                                        ▲
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use crate::roles::Roles;
use crate::sequence::{Bag, Symbol, count_of, has_any, occurrences};

/// Layers of different kinds take turns in a cycle of at most this many.
pub(crate) const LONGEST_CYCLE: usize = 8;
const FEWEST_KINDS: usize = 4;
/// At most so many anchors are tried, which keeps the search linear.
const MOST_ANCHORS: usize = 48;

#[derive(Clone, Debug)]
pub(crate) struct Layers {
    /// Where each begins, and then where the last ends.
    pub edges: Vec<usize>,
    pub anchor: Symbol,
    /// Each has an attention.
    pub attends: bool,
    /// Of the two neighbours that are least alike.
    pub least_likeness: f64,
}

impl Layers {
    pub fn count(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn range(&self) -> Range<usize> {
        self.edges[0]..self.edges[self.count()]
    }

    pub fn each(&self) -> impl Iterator<Item = Range<usize>> {
        self.edges.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub fn shifted(&self, by: usize) -> Self {
        Self { edges: self.edges.iter().map(|edge| edge + by).collect(), ..*self }
    }

    /// The layers of a forward pass.
    pub fn forward(symbols: &[Symbol]) -> Option<Self> {
        let (attends, has_norms) = (has_any(symbols, Roles::ATTENTION), has_any(symbols, Roles::NORM));
        anchors(symbols, |_, _| true).into_iter().find_map(|places| {
            let layers = Self::around(symbols, &places, Roles::default(), attends)?;
            // Without attention as a witness, a short loop beside the model could pass for its layers.
            let is_most = 2 * layers.range().len() >= symbols.len();
            let are_experts = has_norms && !layers.each().all(|layer| has_any(&symbols[layer], Roles::NORM));
            let are_passes = has_any(&symbols[layers.range()], Roles::EMBEDDING);
            (!are_passes && (layers.attends || is_most && !are_experts)).then_some(layers)
        })
    }

    /// The backward passes of a model with `count` layers. Read from its end, each is like a forward pass.
    pub fn backward(reversed: &[Symbol], count: usize) -> Vec<Self> {
        let attends = reversed.iter().any(|symbol| is_attention(symbol, Roles::BACKWARD));
        let fits = |symbol: Symbol, runs: usize| symbol.roles.has(Roles::BACKWARD) && runs.is_multiple_of(count);
        let passes = |places: Vec<usize>| {
            let mut floor = 0;
            let pass = |(number, anchors): (usize, &[usize])| {
                let ceiling = places.get((number + 1) * count).copied().unwrap_or(reversed.len());
                let anchors: Vec<_> = anchors.iter().map(|place| place - floor).collect();
                let layers = Self::around(&reversed[floor..ceiling], &anchors, Roles::BACKWARD, attends)?;
                let layers = layers.shifted(floor);
                floor = layers.range().end;
                Some(layers)
            };
            places.chunks(count).enumerate().map(pass).collect::<Option<Vec<_>>>()
        };
        anchors(reversed, fits).into_iter().find_map(passes).unwrap_or_default()
    }

    /// One layer around each of the places, if they make a model.
    fn around(symbols: &[Symbol], places: &[usize], direction: Roles, attends: bool) -> Option<Self> {
        let edges = edges(symbols, places);
        let layers = || edges.windows(2).map(|pair| &symbols[pair[0]..pair[1]]);
        let has_attention = |layer: &[Symbol]| layer.iter().any(|symbol| is_attention(symbol, direction));
        // With fewer products and no attention it is half a layer. With more it may have a kind that we do not know.
        if attends && !layers().all(|layer| has_attention(layer) || count_of(layer, Roles::PRODUCT) >= 4) {
            return None;
        }
        let bags: Vec<_> = layers().map(Bag::of).collect();
        let is_whole = |(layer, bag): (&[Symbol], &Bag)| {
            let products = count_of(layer, Roles::PRODUCT) + usize::from(has_attention(layer));
            bag.kinds() >= FEWEST_KINDS && products >= 3 || bag.kinds() >= 2 * FEWEST_KINDS
        };
        if !layers().zip(&bags).all(is_whole) {
            return None;
        }
        let likenesses = || bags.windows(2).map(|pair| pair[0].likeness(&pair[1]));
        let (mean, least_likeness) =
            (likenesses().sum::<f64>() / (bags.len() - 1) as f64, likenesses().fold(1.0, f64::min));
        let attends = layers().all(has_attention);
        let is_model = if attends { mean >= 0.4 } else { mean >= 0.85 && least_likeness >= 0.5 };
        is_model.then(|| Self { anchor: symbols[places[0]], edges: edges.clone(), attends, least_likeness })
    }
}

fn is_attention(symbol: &Symbol, direction: Roles) -> bool {
    symbol.roles.has(Roles::ATTENTION) && symbol.roles.has(Roles::BACKWARD) == direction.has(Roles::BACKWARD)
}

/// The places of each symbol worth trying, the most frequent first. Of equally frequent ones the earliest are tried.
fn anchors(symbols: &[Symbol], fits: impl Fn(Symbol, usize) -> bool) -> Vec<Vec<usize>> {
    let mut lists = occurrences(symbols);
    lists.retain(|places| {
        let is_spaced = places.windows(2).all(|pair| pair[1] - pair[0] >= FEWEST_KINDS);
        let symbol = symbols[places[0]];
        places.len() >= 2 && is_spaced && !symbol.roles.has(Roles::COLLECTIVE) && fits(symbol, places.len())
    });
    lists.sort_by_key(|places| Reverse(places.len()));
    let few_of_each = lists.chunk_by(|a, b| a.len() == b.len()).flat_map(|alike| alike.iter().take(4));
    few_of_each.take(MOST_ANCHORS).cloned().collect()
}

/// The first layer reaches back from its anchor as far as it agrees with a later one. The others begin at the same
/// kernel, and the last ends at the kernel at which an earlier one ends.
fn edges(symbols: &[Symbol], places: &[usize]) -> Vec<usize> {
    let first = places[0];
    let agreeing_before = |pair: &[usize]| {
        let (mine, theirs) = (symbols[..first].iter().rev(), symbols[pair[0] + 1..pair[1]].iter().rev());
        mine.zip(theirs).take_while(|(a, b)| a == b).count()
    };
    let lead = places.windows(2).take(LONGEST_CYCLE).map(agreeing_before).max().unwrap_or(0);
    let opening = symbols[first - lead];
    let openings = symbols[first - lead..first].iter().filter(|&&symbol| symbol == opening).count();
    let begin = |pair: &[usize]| {
        let mut found = (pair[0] + 1..=pair[1]).rev().filter(|&place| symbols[place] == opening);
        found.nth(openings.saturating_sub(1)).unwrap_or(pair[1].saturating_sub(lead).max(pair[0] + 1))
    };
    let mut edges: Vec<_> = [first - lead].into_iter().chain(places.windows(2).map(begin)).collect();
    for (layer, edge) in edges.iter_mut().enumerate() {
        let floor = layer.checked_sub(1).map_or(0, |before| places[before] + 1);
        let ceiling = places.get(layer + 1).copied().unwrap_or(symbols.len());
        *edge = from_norm(&symbols[..ceiling], floor, *edge);
    }
    edges.push(last_end(symbols, places, &edges));
    edges
}

/// A norm that is fused with the previous layer's last sum differs from the first layer's, yet it opens its layer.
fn from_norm(symbols: &[Symbol], floor: usize, start: usize) -> usize {
    let is = |place: usize, roles| symbols[place].roles.has(roles);
    let ahead = (start..symbols.len()).find(|&place| is(place, Roles::NORM | Roles::ATTENTION));
    if ahead.is_none_or(|place| is(place, Roles::NORM)) {
        return start;
    }
    let nearby = (floor..start).rev().take(FEWEST_KINDS);
    nearby.take_while(|&place| !is(place, Roles::ATTENTION)).find(|&place| is(place, Roles::NORM)).unwrap_or(start)
}

fn last_end(symbols: &[Symbol], places: &[usize], starts: &[usize]) -> usize {
    let last = places[places.len() - 1];
    let endings = places.iter().zip(&starts[1..]).rev().take(LONGEST_CYCLE).map(|(&from, &to)| &symbols[from..to]);
    let agreeing = |ending: &[Symbol]| ending.iter().zip(&symbols[last..]).take_while(|(a, b)| a == b).count();
    let best = endings.min_by_key(|ending| (agreeing(ending) < ending.len(), Reverse(agreeing(ending))));
    let Some(ending @ [.., closing]) = best else { return last + 1 };
    let closings = ending.iter().filter(|&symbol| symbol == closing).count();
    let mut found = (last..symbols.len()).take(3 * ending.len()).filter(|&place| symbols[place] == *closing);
    found.nth(closings - 1).map_or(last + agreeing(ending), |place| place + 1)
}
