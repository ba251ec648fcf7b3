//! Summarises ATC's `fusion_result.json` and `.jsonl`.
//!
//! Both nest objects down to `KIND: {PASS: {"match_times": N, "effect_times": N}}`. A graph's key can repeat within
//! one object, so the counts are added while reading instead of from a parsed tree, which would keep only the last.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::manifest::{Fusion, FusionPass};

/// Matches and effects by kind and pass.
#[derive(Default)]
pub struct FusionCounts(BTreeMap<(String, String), (u64, u64)>);

impl FusionCounts {
    /// Adds every JSON value of a file. Values before a damaged one are kept.
    pub fn read(&mut self, file: impl Read) -> serde_json::Result<()> {
        for document in serde_json::Deserializer::from_reader(file).into_iter() {
            self.add(&document?, "", "");
        }
        Ok(())
    }

    fn add(&mut self, node: &Node, kind: &str, pass: &str) {
        let Node::Children(children) = node else { return };
        for (key, child) in children {
            match (key.as_str(), child) {
                (counter @ ("match_times" | "effect_times"), Node::Count(count)) => {
                    let (matches, effects) = self.0.entry((kind.into(), pass.into())).or_default();
                    let total = if counter == "match_times" { matches } else { effects };
                    *total = total.saturating_add(*count);
                }
                _ => self.add(child, pass, key),
            }
        }
    }

    pub fn summary(self) -> Fusion {
        let pass = |((kind, name), (match_times, effect_times))| FusionPass { kind, name, match_times, effect_times };
        let mut passes: Vec<_> = self.0.into_iter().map(pass).collect();
        passes.sort_by_key(|pass| Reverse((pass.effect_times, pass.match_times)));
        Fusion {
            passes_matched: passes.iter().filter(|pass| pass.match_times > 0).count(),
            passes_applied: passes.iter().filter(|pass| pass.effect_times > 0).count(),
            passes,
        }
    }
}

/// JSON that keeps repeated keys. An array's items have empty keys.
enum Node {
    Children(Vec<(String, Node)>),
    Count(u64),
    Other,
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("fusion results")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Children)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element().transpose());
        items.map(|item| Ok((String::new(), item?))).collect::<Result<_, _>>().map(Node::Children)
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(text.parse().map_or(Node::Other, Node::Count))
    }

    fn visit_u64<E>(self, count: u64) -> Result<Node, E> {
        Ok(Node::Count(count))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Node, E> {
        Ok(Node::Other)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Node, E> {
        Ok(Node::Other)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Node, E> {
        Ok(Node::Other)
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAPH: &str = r#""session_and_graph_id_0_0": {
        "graph_fusion": {"ConvBn": {"effect_times": "2", "match_times": "3"}, "Cast": {"effect_times": "0", "match_times": "1"}},
        "ub_fusion": {"Eltwise": {"effect_times": 5, "match_times": 5, "repository_hit_times": "0"}}}"#;

    fn rows(text: &str) -> (Vec<String>, bool) {
        let mut counts = FusionCounts::default();
        let whole = counts.read(text.as_bytes()).is_ok();
        let row = |pass: FusionPass| format!("{} {} {}/{}", pass.kind, pass.name, pass.effect_times, pass.match_times);
        (counts.summary().passes.into_iter().map(row).collect(), whole)
    }

    #[test]
    fn repeated_graphs_add_up_in_every_layout() {
        let twice = ["ub_fusion Eltwise 10/10", "graph_fusion ConvBn 4/6", "graph_fusion Cast 0/2"].map(String::from);
        for text in [
            format!("{{{GRAPH},{GRAPH}}}"),
            format!("{{{GRAPH}}}\n{{{GRAPH}}}\n"),
            format!("[{{{GRAPH}}}, null, {{{GRAPH}}}]"),
        ] {
            assert_eq!(rows(&text), (twice.to_vec(), true), "{text}");
        }
    }

    #[test]
    fn a_cut_off_line_keeps_the_lines_before_it() {
        let (passes, whole) = rows(&format!("{{{GRAPH}}}\n{{\"session_and"));
        assert_eq!((passes.len(), whole), (3, false));
    }
}
