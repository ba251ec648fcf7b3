//! What each shape of a product, attention or convolution loses against the best shape of its type in the run.

use npuprof_base::statistics::total;
use npuprof_model::Nanos;
use rustc_hash::FxHashMap;

use super::{Heavy, heaviest};
use crate::summary::{Group, Key};
use crate::{By, Summary};

/// In GB/s, that of the slowest 910B. It stands in for an unknown peak, because shapes that stay in the cache move more.
const SLOWEST_MEMORY: f64 = 800.0;

/// The groups that have a count of operations, by shape, with their savings. Shares are of all kernels.
///
/// A shape that moves much data for its operations, as in decoding, cannot reach the best rate. So it is only held to
/// the most that a shape of its type moved, and at most to the peak bandwidth. A rate above the
/// cube's peak shows that the shapes overstate the work, and sets no standard.
pub(super) fn compared(summary: &Summary) -> Vec<Heavy> {
    let by_shape =
        summary.kernels.iter().map(|group| Group { key: Key { name: None, ..group.key.clone() }, ..group.clone() });
    let mut shapes = heaviest(&Group::sorted(by_shape));
    shapes.retain(|shape| shape.flops.is_some() && shape.key.input_shapes.is_some());
    let mut best = FxHashMap::<_, (f64, f64)>::default();
    for shape in shapes.iter().filter(|shape| shape.peak_share.is_none_or(|share| share <= 1.0)) {
        let (tflops, gb_per_s) = best.entry((shape.key.op_type.clone(), shape.data_type.clone())).or_default();
        (*tflops, *gb_per_s) = (tflops.max(shape.tflops.unwrap_or(0.0)), gb_per_s.max(shape.gb_per_s.unwrap_or(0.0)));
    }
    let bandwidth =
        summary.workers.iter().filter_map(|worker| worker.peak_bandwidth).min().map(|peak| peak as f64 / 1e9);
    for shape in &mut shapes {
        let Some(&(tflops, gb_per_s)) = best.get(&(shape.key.op_type.clone(), shape.data_type.clone())) else {
            continue;
        };
        shape.saves_ns = shape.flops.zip(shape.bytes).filter(|_| tflops > 0.0).map(|(flops, bytes)| {
            let reachable =
                (flops as f64 / tflops / 1e3).max(bytes as f64 / bandwidth.unwrap_or(SLOWEST_MEMORY).min(gb_per_s));
            (shape.total_ns - reachable.ceil() as Nanos).max(0)
        });
    }
    shapes
}

/// Gives the rows by type or by shape the savings of their shapes.
pub(super) fn add_savings(rows: &mut [Heavy], shapes: &[Heavy], by: By) {
    if !matches!(by, By::Type | By::Shape) {
        return;
    }
    let mut savings = FxHashMap::<_, Vec<Nanos>>::default();
    for Heavy { key, saves_ns, .. } in shapes {
        let shapes = key.input_shapes.as_deref().filter(|_| by == By::Shape);
        savings.entry((&*key.op_type, key.core.as_deref(), shapes)).or_default().extend(saves_ns);
    }
    for Heavy { key, saves_ns, .. } in rows {
        let own = savings.get(&(&*key.op_type, key.core.as_deref(), key.input_shapes.as_deref()));
        *saves_ns = own.filter(|own| !own.is_empty()).map(|own| total(own.iter().copied()));
    }
}
