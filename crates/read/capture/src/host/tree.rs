//! Which calls were under way on a thread when a record was stamped.
//!
//! ```text
//! ACL    ├────────── aclnnAdd ──────────┤
//! node        ├────── launch ──────┤
//! records      ↑node info    ↑task track
//! ```
//!
//! A call holds the stamps after its start, up to and including its end. Everything here is in the host's ticks,
//! because a record may be stamped one tick after its call began, and that can be less than a nanosecond.

use npuprof_base::{LargeVec, order};
use npuprof_format::Ticks;
use npuprof_format::host::{Header, level};
use rustc_hash::FxHashMap;

use super::calls::{Call, CallId, CallKind};

const ROOT: u32 = u32::MAX;
/// Real calls nest a few deep. The limit keeps a lookup short whatever the input.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Node {
    call: u32,
    /// The place of the enclosing call among the same thread's nodes.
    parent: u32,
}

pub struct CallTree<'a> {
    calls: &'a [Call<Ticks>],
    kinds: &'a [CallKind],
    slots: FxHashMap<u32, usize>,
    /// For each thread, in order of start.
    threads: Vec<LargeVec<Node>>,
}

/// The innermost call of each level around a stamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Enclosing {
    pub innermost: Option<CallId>,
    pub model: Option<CallId>,
    pub node: Option<CallId>,
    pub hccl: Option<CallId>,
}

/// Where the last lookup ended. Records come almost in order, so the next is close by.
#[derive(Default)]
pub struct Cursor {
    thread: Option<(u32, usize)>,
    place: usize,
}

impl<'a> CallTree<'a> {
    pub(super) fn new(calls: &'a [Call<Ticks>], kinds: &'a [CallKind]) -> Self {
        let (mut slots, mut threads) = (FxHashMap::default(), Vec::<LargeVec<Node>>::new());
        // For each thread, the place and the end of each call under way.
        let mut stacks = Vec::<Vec<(u32, Ticks)>>::new();
        for (call, index) in calls.iter().zip(0..) {
            let level = kinds[call.kind as usize].level;
            if call.start == call.end || !matches!(level, level::ACL | level::MODEL | level::NODE | level::HCCL) {
                continue;
            }
            let slot = *slots.entry(call.thread).or_insert_with(|| {
                threads.push(LargeVec::new());
                stacks.push(Vec::new());
                threads.len() - 1
            });
            let (nodes, stack) = (&mut threads[slot], &mut stacks[slot]);
            while stack.pop_if(|&mut (_, end)| end < call.end).is_some() {}
            // Only node-level calls nest in their own level. At other levels the outermost call is kept.
            let level_of = |place: u32| kinds[calls[nodes[place as usize].call as usize].kind as usize].level;
            if stack.len() < MAX_DEPTH
                && (level == level::NODE || stack.iter().all(|&(place, _)| level_of(place) != level))
            {
                let parent = stack.last().map_or(ROOT, |&(place, _)| place);
                stack.push((nodes.len() as u32, call.end));
                nodes.push(Node { call: index, parent });
            }
        }
        Self { calls, kinds, slots, threads }
    }

    pub fn kind(&self, call: CallId) -> &'a CallKind {
        &self.kinds[self.calls[call.index()].kind as usize]
    }

    /// The calls around a record, innermost first.
    pub fn around(&self, cursor: &mut Cursor, record: &Header) -> impl Iterator<Item = CallId> + use<'_, 'a> {
        let (thread, stamp) = (record.thread.get(), record.ticks);
        if cursor.thread.is_none_or(|(last, _)| last != thread) {
            cursor.thread = self.slots.get(&thread).map(|&slot| (thread, slot));
        }
        let nodes = cursor.thread.map_or(&[][..], |(_, slot)| &self.threads[slot]);
        cursor.place = order::partition_near(nodes, cursor.place, |node| self.calls[node.call as usize].start < stamp);
        let latest = cursor.place.checked_sub(1).map(|place| &nodes[place]);
        let chain = std::iter::successors(latest, |node| nodes.get(node.parent as usize));
        chain.map(|node| node.call as usize).filter(move |&call| self.calls[call].end >= stamp).map(CallId::new)
    }

    /// The innermost call of a level around a record.
    pub fn innermost(&self, cursor: &mut Cursor, record: &Header, level: u16) -> Option<CallId> {
        self.around(cursor, record).find(|&call| self.kind(call).level == level)
    }

    pub fn enclosing(&self, cursor: &mut Cursor, record: &Header) -> Enclosing {
        let mut found = Enclosing::default();
        for call in self.around(cursor, record) {
            found.innermost.get_or_insert(call);
            match self.kind(call).level {
                level::MODEL => found.model.get_or_insert(call),
                level::NODE => found.node.get_or_insert(call),
                level::HCCL => found.hccl.get_or_insert(call),
                _ => continue,
            };
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use npuprof_base::Sym;

    use super::*;

    #[test]
    fn a_stamp_belongs_to_the_calls_of_its_thread_that_began_before_it() {
        let kind = |level| CallKind { level, name: Sym::NA, mode: Sym::NA, item: Sym::NA, item_number: 0, request: 0 };
        let kinds = [kind(level::ACL), kind(level::NODE)];
        let call = |start, end, thread, kind| Call { start: Ticks::new(start), end: Ticks::new(end), thread, kind };
        let calls =
            [call(10, 90, 1, 0), call(15, 95, 2, 1), call(20, 30, 1, 1), call(30, 40, 1, 1), call(50, 60, 1, 0)];
        let (tree, mut cursor) = (CallTree::new(&calls, &kinds), Cursor::default());
        let mut around = |thread, ticks| {
            tree.around(&mut cursor, &Header::new(0, 0, thread, 0, ticks)).map(CallId::index).collect::<Vec<_>>()
        };
        assert_eq!(around(1, 30), [2, 0]);
        assert_eq!(around(1, 31), [3, 0]);
        assert_eq!(around(2, 31), [1]);
        assert_eq!(around(1, 55), [0]);
        assert_eq!([around(1, 10), around(1, 91), around(3, 31)].concat(), [0; 0]);
    }
}
