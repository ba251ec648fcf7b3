//! A device's kernels and collectives as a string of symbols, in which repetition can be looked for.

use npuprof_model::{Category, Collective, Device, Interval, Intervals, Launched, Nanos, Trace};
use rustc_hash::FxHashMap;

use crate::roles::Roles;

/// Kernels whose names differ only in their digits, and whose roles are the same, share a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol {
    /// Symbols are numbered in order of their first launch.
    pub number: u32,
    pub roles: Roles,
}

#[derive(Clone, Copy)]
enum Origin {
    Kernel(u32),
    Collective(u32),
}

pub(crate) struct Sequence<'a> {
    pub device: &'a Device,
    /// In order of start.
    pub symbols: Vec<Symbol>,
    origins: Vec<Origin>,
}

#[derive(Default)]
struct Alphabet(FxHashMap<(String, Roles), u32>);

impl Alphabet {
    fn symbol(&mut self, name: &str, roles: Roles) -> Symbol {
        let next = self.0.len() as u32;
        let stem = name.chars().filter(|letter| !letter.is_ascii_digit()).collect();
        Symbol { number: *self.0.entry((stem, roles)).or_insert(next), roles }
    }
}

impl<'a> Sequence<'a> {
    pub fn of(trace: &Trace, device: &'a Device) -> Self {
        let mut sequence = Self { device, symbols: Vec::new(), origins: merged(device) };
        let (strings, mut alphabet) = (&trace.strings, Alphabet::default());
        let (mut of_name, mut of_collective) = (FxHashMap::default(), FxHashMap::default());
        let symbol = |&origin: &Origin| match origin {
            Origin::Kernel(place) => {
                let op = trace.op(&device.kernels[place as usize]);
                *of_name.entry((op.name, op.op_type)).or_insert_with(|| {
                    alphabet.symbol(&strings[op.name], Roles::of(&strings[op.name], op.type_name(strings)))
                })
            }
            Origin::Collective(place) => {
                let collective = &device.collectives[place as usize];
                let name = collective.op_type.unwrap_or(collective.name);
                let stem = || Collective::type_in(&strings[name]);
                *of_collective.entry(name).or_insert_with(|| alphabet.symbol(stem(), Roles::COLLECTIVE))
            }
        };
        sequence.symbols = sequence.origins.iter().map(symbol).collect();
        sequence
    }

    #[inline]
    pub fn work(&self, place: usize) -> (Interval, &'a Launched) {
        match self.origins[place] {
            Origin::Kernel(place) => {
                let kernel = &self.device.kernels[place as usize];
                (kernel.span, &kernel.launched)
            }
            Origin::Collective(place) => {
                let collective = &self.device.collectives[place as usize];
                (collective.span, &collective.launched)
            }
        }
    }

    /// The place among the device's kernels, unless it is a collective.
    #[inline]
    pub fn kernel(&self, place: usize) -> Option<usize> {
        if let Origin::Kernel(kernel) = self.origins[place] { Some(kernel as usize) } else { None }
    }

    /// The place of the first that starts at a time or later.
    pub fn first_from(&self, time: Nanos) -> usize {
        let start = |origin: &Origin| match *origin {
            Origin::Kernel(place) => self.device.kernels[place as usize].span.start,
            Origin::Collective(place) => self.device.collectives[place as usize].span.start,
        };
        self.origins.partition_point(|origin| start(origin) < time)
    }

    /// For each place, the time just before it in which nothing ran.
    pub fn idle_times(&self) -> Vec<Nanos> {
        let mut reached = None;
        let idle = |place| {
            let (span, _) = self.work(place);
            let before = reached.unwrap_or(span.start);
            reached = Some(span.end.max(before));
            (span.start - before).max(0)
        };
        (0..self.symbols.len()).map(idle).collect()
    }

    /// For each place, whether it updates the weights. The surest sign that the run has decides.
    pub fn updates(&self, trace: &Trace) -> Vec<bool> {
        if !has_any(&self.symbols, Roles::BACKWARD) {
            return vec![false; self.symbols.len()];
        }
        let host = &trace.host;
        let is_update = |kind: &npuprof_model::SpanKind| {
            Category::is_operator(kind.category) && trace.strings[kind.name].starts_with("Optimizer.step#")
        };
        let kinds: Vec<_> = host.kinds().iter().map(is_update).collect();
        let ranges: Intervals =
            host.spans().iter().filter(|span| kinds[span.kind.index()]).map(|span| span.span()).collect();
        let is_in_range = |place| {
            let cause = self.work(place).1.cause.filter(|_| !ranges.is_empty());
            cause.is_some_and(|cause| ranges.place_of(host.asked_at(cause)).is_some())
        };
        let in_ranges: Vec<_> = (0..self.symbols.len()).map(is_in_range).collect();
        if in_ranges.contains(&true) {
            return in_ranges;
        }
        let role = if has_any(&self.symbols, Roles::OPTIMIZER) { Roles::OPTIMIZER } else { Roles::FOR_EACH };
        self.symbols.iter().map(|symbol| symbol.roles.has(role)).collect()
    }
}

/// A kernel that carries out a collective is left out, since the collective stands for it.
fn merged(device: &Device) -> Vec<Origin> {
    let mut origins = Vec::with_capacity(device.kernels.len() + device.collectives.len());
    let mut collectives = device.collectives.iter().zip(0..).peekable();
    for (kernel, place) in device.kernels.iter().zip(0..).filter(|(kernel, _)| !kernel.communicates) {
        while let Some((_, earlier)) = collectives.next_if(|(collective, _)| collective.span.start < kernel.span.start)
        {
            origins.push(Origin::Collective(earlier));
        }
        origins.push(Origin::Kernel(place));
    }
    origins.extend(collectives.map(|(_, place)| Origin::Collective(place)));
    origins
}

pub(crate) fn has_any(symbols: &[Symbol], roles: Roles) -> bool {
    symbols.iter().any(|symbol| symbol.roles.has(roles))
}

pub(crate) fn count_of(symbols: &[Symbol], roles: Roles) -> usize {
    symbols.iter().filter(|symbol| symbol.roles.has(roles)).count()
}

/// The places of each symbol. The symbol that comes first is first.
pub(crate) fn occurrences(symbols: &[Symbol]) -> Vec<Vec<usize>> {
    let (mut lists, mut list_of) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (place, symbol) in symbols.iter().enumerate() {
        let list = *list_of.entry(symbol.number).or_insert(lists.len());
        lists.resize_with(lists.len().max(list + 1), Vec::new);
        lists[list].push(place);
    }
    lists
}

/// The symbols of a stretch without their order, which work on other streams disturbs.
#[derive(PartialEq, Eq)]
pub(crate) struct Bag(Vec<u32>);

impl Bag {
    pub fn of(symbols: &[Symbol]) -> Self {
        let mut numbers: Vec<_> = symbols.iter().map(|symbol| symbol.number).collect();
        numbers.sort_unstable();
        Self(numbers)
    }

    pub fn kinds(&self) -> usize {
        self.0.chunk_by(PartialEq::eq).count()
    }

    pub fn contains(&self, symbol: Symbol) -> bool {
        self.0.binary_search(&symbol.number).is_ok()
    }

    /// The share of all symbols of both that have a partner in the other.
    pub fn likeness(&self, other: &Self) -> f64 {
        let (mut mine, mut theirs, mut shared) = (0, 0, 0);
        while let (Some(a), Some(b)) = (self.0.get(mine), other.0.get(theirs)) {
            shared += usize::from(a == b);
            mine += usize::from(a <= b);
            theirs += usize::from(b <= a);
        }
        2.0 * shared as f64 / (self.0.len() + other.0.len()).max(1) as f64
    }
}

/// The commonest value, or the greatest of the commonest.
pub(crate) fn commonest(values: impl IntoIterator<Item = usize>) -> Option<usize> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values.chunk_by(PartialEq::eq).max_by_key(|run| run.len()).map(|run| run[0])
}
