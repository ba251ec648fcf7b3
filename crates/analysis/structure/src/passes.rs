//! The trips through the model's layers, forward and backward.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::layers::{LONGEST_CYCLE, Layers};
use crate::roles::Roles;
use crate::sequence::{Bag, Symbol, count_of, has_any, occurrences};

/// At most so many symbols are tried as the one that runs once in each pass, which keeps the search linear.
const MOST_TRIED: usize = 64;
const SHORTEST_PASS: usize = 8;

#[derive(Default)]
pub(crate) struct Passes {
    /// In order. One that the profile cuts off, or whose records are lost in part, has fewer layers than the model.
    pub forward: Vec<Layers>,
    /// How many layers the model has.
    pub layers: usize,
}

impl Passes {
    /// No pass crosses one of the `cuts`, which are in order.
    pub fn find(symbols: &[Symbol], updates: &[bool], cuts: &[usize]) -> Self {
        let mut search = Search::default();
        let mut forward = Vec::new();
        for stretch in forward_stretches(symbols, updates, cuts) {
            // A benchmark's loop is like one pass with many layers, unless steps or a backward pass say otherwise.
            let is_alone = stretch.len() == symbols.len() && cuts.is_empty();
            let found = search.passes(&symbols[stretch.clone()], is_alone);
            forward.extend(found.iter().map(|layers| layers.shifted(stretch.start)));
        }
        if forward.iter().any(|pass| pass.attends) {
            forward.retain(|pass| has_any(&symbols[pass.range()], Roles::ATTENTION));
        }
        let layers = model_depth(&forward);
        forward.retain(|pass| pass.count() * 4 >= layers * 3);
        Self { forward, layers }
    }

    pub fn whole(&self) -> impl Iterator<Item = &Layers> {
        self.forward.iter().filter(|pass| pass.count() == self.layers)
    }

    /// The forward passes that begin in a range.
    pub fn within(&self, range: &Range<usize>) -> &[Layers] {
        let [first, end] = [range.start, range.end].map(|at| self.forward.partition_point(|pass| pass.edges[0] < at));
        &self.forward[first..end.max(first)]
    }

    /// The places of each layer in each pass, forward and backward, with the layer's number.
    pub fn numbered(&self, symbols: &[Symbol]) -> Vec<(usize, Range<usize>)> {
        let mut found: Vec<_> = self.whole().flat_map(|pass| pass.each().enumerate()).collect();
        let starts = self.forward.iter().map(|pass| pass.range().end);
        let ends = self.forward.iter().skip(1).map(|pass| pass.range().start).chain([symbols.len()]);
        let mut known = FxHashMap::default();
        for (start, end) in starts.zip(ends).filter(|&(start, end)| has_any(&symbols[start..end], Roles::BACKWARD)) {
            let passes = known.entry(&symbols[start..end]).or_insert_with_key(|between| {
                Layers::backward(&between.iter().rev().copied().collect::<Vec<_>>(), self.layers)
            });
            let layers = passes.iter().flat_map(|pass| pass.each().enumerate());
            found.extend(layers.map(|(number, reversed)| (number, end - reversed.end..end - reversed.start)));
        }
        found
    }
}

/// The greatest count of layers that has a good share of the work. Recomputed blocks and draft models have fewer.
fn model_depth(passes: &[Layers]) -> usize {
    let mut work = FxHashMap::<usize, usize>::default();
    passes.iter().for_each(|pass| *work.entry(pass.count()).or_default() += pass.range().len());
    let most = work.values().copied().max().unwrap_or(0);
    work.into_iter().filter(|&(_, work)| 2 * work >= most).map(|(count, _)| count).max().unwrap_or(0)
}

/// What lies between backward kernels, updates of the weights and cuts.
fn forward_stretches(symbols: &[Symbol], updates: &[bool], cuts: &[usize]) -> Vec<Range<usize>> {
    let (mut stretches, mut start, mut cuts) = (Vec::new(), 0, cuts.iter().copied().peekable());
    for (place, symbol) in symbols.iter().enumerate() {
        while cuts.next_if(|&cut| cut < place).is_some() {}
        let is_left_out = symbol.roles.has(Roles::BACKWARD) || updates[place];
        if is_left_out || cuts.peek() == Some(&place) {
            stretches.push(start..place);
            start = place + usize::from(is_left_out);
        }
    }
    stretches.push(start..symbols.len());
    stretches.retain(|stretch| stretch.len() >= SHORTEST_PASS);
    stretches
}

/// Remembers its answers, since most passes and steps are the same string.
#[derive(Default)]
struct Search<'a> {
    layers: FxHashMap<&'a [Symbol], Option<Layers>>,
    passes: FxHashMap<&'a [Symbol], Vec<Layers>>,
}

impl<'a> Search<'a> {
    fn layers(&mut self, piece: &'a [Symbol]) -> Option<&Layers> {
        if piece.len() < SHORTEST_PASS {
            return None;
        }
        self.layers.entry(piece).or_insert_with(|| Layers::forward(piece)).as_ref()
    }

    fn passes(&mut self, stretch: &'a [Symbol], is_alone: bool) -> &[Layers] {
        if !self.passes.contains_key(stretch) {
            let found = self.find_passes(stretch, is_alone);
            self.passes.insert(stretch, found);
        }
        &self.passes[stretch]
    }

    fn find_passes(&mut self, stretch: &'a [Symbol], is_alone: bool) -> Vec<Layers> {
        let embeddings: Vec<_> =
            (0..stretch.len()).filter(|&place| stretch[place].roles.has(Roles::EMBEDDING)).collect();
        let mut passes = if embeddings.is_empty() { Vec::new() } else { self.cut_at(stretch, &embeddings) };
        if passes.is_empty() {
            let separator = self.separator(stretch);
            passes = self.cut_at(stretch, &separator);
        }
        if is_alone && matches!(&passes[..], [only] if !is_transformer(stretch, only)) { Vec::new() } else { passes }
    }

    fn cut_at(&mut self, stretch: &'a [Symbol], places: &[usize]) -> Vec<Layers> {
        let layers = |piece: Range<usize>| Some(self.layers(&stretch[piece.clone()])?.shifted(piece.start));
        pieces(places, stretch.len()).filter_map(layers).collect()
    }

    /// The places of a symbol that runs between passes and never within their layers.
    ///
    /// A kernel of every fourth layer cuts pieces of four layers, and one of every request cuts pieces of many passes.
    /// So the shortest pieces win that have more layers than a cycle of kinds, or that plainly begin and end a model.
    fn separator(&mut self, stretch: &'a [Symbol]) -> Vec<usize> {
        let all = occurrences(stretch);
        let mut candidates: Vec<_> = all.iter().filter_map(|places| Some((typical_piece(places)?, places))).collect();
        candidates.retain(|(piece, _)| piece.len() >= SHORTEST_PASS);
        candidates.sort_by_key(|(piece, _)| piece.len());
        let few_of_each = candidates.chunk_by(|a, b| (a.0.len(), a.1.len()) == (b.0.len(), b.1.len()));
        let (attends, has_norms) = (has_any(stretch, Roles::ATTENTION), has_any(stretch, Roles::NORM));
        let mut fallback = Vec::new();
        for (piece, places) in few_of_each.flat_map(|alike| alike.iter().take(2)).take(MOST_TRIED) {
            let piece = &stretch[piece.clone()];
            let Some(layers) = self.layers(piece) else { continue };
            let anchors = all.iter().find(|places| stretch[places[0]] == layers.anchor).map_or(&[][..], Vec::as_slice);
            let outside = outside_layers(piece, layers);
            let is_inside = !outside.contains(&piece[0]) || has_any(&outside, Roles::ATTENTION) && layers.attends;
            let lacks = |role| !has_any(&piece[layers.range()], role);
            let is_part_of_a_layer = if attends { lacks(Roles::ATTENTION) } else { has_norms && lacks(Roles::NORM) };
            if is_inside || is_part_of_a_layer || !cuts_evenly(places, anchors, layers.count()) {
                continue;
            }
            let has_ends = Bag::of(&outside).kinds() >= 2;
            if layers.count() > LONGEST_CYCLE || has_ends && layers.attends && layers.least_likeness >= 0.9 {
                return places.to_vec();
            }
            // Two with no attention may be the halves of one layer.
            if has_ends && (layers.attends || !attends && layers.count() > 2) {
                fallback = places.to_vec();
            }
        }
        fallback
    }
}

fn pieces(places: &[usize], length: usize) -> impl Iterator<Item = Range<usize>> {
    let (starts, ends) = ([0].into_iter().chain(places.iter().copied()), places.iter().copied().chain([length]));
    starts.zip(ends).map(|(start, end)| start..end)
}

/// Of the pieces between the places, one such that half of all symbols lie in shorter ones.
fn typical_piece(places: &[usize]) -> Option<Range<usize>> {
    let mut pieces: Vec<_> = places.windows(2).map(|pair| pair[0]..pair[1]).collect();
    pieces.sort_by_key(Range::len);
    let (whole, mut passed) = (places.last()? - places[0], 0);
    pieces.into_iter().find(|piece| {
        passed += piece.len();
        2 * passed >= whole
    })
}

/// The symbols of a piece that none of its layers has.
fn outside_layers(piece: &[Symbol], layers: &Layers) -> Vec<Symbol> {
    let (range, inside) = (layers.range(), Bag::of(&piece[layers.range()]));
    piece[..range.start].iter().chain(&piece[range.end..]).copied().filter(|&symbol| !inside.contains(symbol)).collect()
}

/// Whether nearly all anchors between the places lie in pieces that have `count` of them, and no more lie outside.
fn cuts_evenly(places: &[usize], anchors: &[usize], count: usize) -> bool {
    let before: Vec<_> = places.iter().map(|&place| anchors.partition_point(|&anchor| anchor < place)).collect();
    let in_even = before.windows(2).filter(|pair| pair[1] - pair[0] == count).count() * count;
    let at_edges = before[0].min(count) + (anchors.len() - before[before.len() - 1]).min(count);
    (in_even + at_edges) * 10 >= anchors.len() * 8
}

/// Whether a lone run of layers is one pass of a transformer: other kernels lead into it, and it has norms.
fn is_transformer(stretch: &[Symbol], layers: &Layers) -> bool {
    let (range, first) = (layers.range(), &stretch[layers.edges[0]..layers.edges[1]]);
    let is_led_into = !outside_layers(&stretch[..range.end], layers).is_empty();
    is_led_into && count_of(first, Roles::PRODUCT) >= 3 && has_any(first, Roles::NORM | Roles::ATTENTION)
}
