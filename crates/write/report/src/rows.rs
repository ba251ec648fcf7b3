//! The rows of each panel, each with the place on the timeline that it leads to.

use std::cmp::Reverse;

use npuprof_attribution::class_of;
use npuprof_base::statistics::{median, share, total};
use npuprof_base::units::percent;
use npuprof_insight::summary::{IdleKind, Moment, Pipes};
use npuprof_insight::top::FoldedModule;
use npuprof_insight::{Summary, Top};
use npuprof_model::{Nanos, Pipe};
use npuprof_tracks::TrackKind;
use serde::Serialize;
use serde_json::{Value, json};

use crate::places::{Place, Places};

pub const MAX_ROWS: usize = 100;
const MAX_MODULES: usize = 400;
const MAX_STEPS: usize = 400;

pub fn placed<T: Serialize>(rows: impl IntoIterator<Item = T>, place: impl Fn(T) -> Option<Place>) -> Vec<Value> {
    let row = |row: T| {
        let mut json = json!(row);
        json["place"] = json!(place(row));
        json
    };
    rows.into_iter().map(row).collect()
}

pub fn first_rows<T: Serialize>(rows: &[T], place: impl Fn(&T) -> Option<Place>) -> Value {
    json!({ "rows": placed(rows.iter().take(MAX_ROWS), place), "all": rows.len() })
}

pub struct Writer<'a> {
    pub top: &'a Top,
    pub summary: &'a Summary,
    pub places: &'a Places,
    pub origin: Nanos,
}

impl Writer<'_> {
    /// Above the limit, group neighbouring steps and draw the slowest of each group.
    pub fn steps(&self) -> Value {
        let steps = &self.top.steps;
        let run = steps.len().div_ceil(MAX_STEPS).max(1);
        let shown = steps.chunks(run).flat_map(|run| run.iter().max_by_key(|step| step.time.duration_ns));
        let shown = placed(shown, |step| self.places.step(step.step, self.origin));
        json!({ "shown": shown, "run": run, "median_ns": median(steps.iter().map(|step| step.time.duration_ns)) })
    }

    /// Each leads to its median step.
    pub fn phases(&self) -> Vec<Value> {
        placed(&self.top.phases, |phase| {
            let own = self.top.steps.iter().filter(|step| step.phase == phase.phase);
            self.places.step(own.min_by_key(|step| step.time.duration_ns.abs_diff(phase.p50_ns))?.step, self.origin)
        })
    }

    /// Each pipe, with the time of the kernels that it bounds.
    pub fn pipes(&self) -> Value {
        let mut all = Pipes::default();
        self.summary.kernels.iter().for_each(|group| all.merge(&group.pipes));
        let counted = Pipe::ALL.into_iter().filter(|&pipe| all.busy[pipe as usize] > 0);
        counted.map(|pipe| json!({ "name": pipe.name(), "bounding_ns": all.bounding[pipe as usize] })).collect()
    }

    pub fn roofline(&self) -> Value {
        let shapes =
            self.top.shapes.iter().filter(|shape| shape.bytes.is_some() && shape.tflops.is_some_and(|rate| rate > 0.0));
        json!({
            "rows": placed(shapes.take(MAX_ROWS), |shape| self.places.kernel(&shape.key, self.origin)),
            "peak_tflops": self.top.devices.iter().find_map(|device| device.peak_tflops),
            "peak_gb_per_s": self.top.devices.iter().find_map(|device| device.peak_gb_per_s),
        })
    }

    /// Each row follows its parent. Above the limit, the lightest are left out.
    pub fn modules(&self) -> Value {
        let (roots, mut rows) = (FoldedModule::tree(&self.summary.modules), Vec::new());
        let mut open: Vec<_> = roots.iter().rev().map(|root| (root, 0, String::new())).collect();
        while let Some((module, depth, above)) = open.pop() {
            let is_folded = module.instances > 1 && module.name == class_of(&module.name);
            let pattern = format!("{above}{}{}", module.name, if is_folded { "_*" } else { "" });
            open.extend(module.children.iter().rev().map(|child| (child, depth + 1, format!("{pattern}/"))));
            rows.push((module, depth, pattern));
        }
        let (all, weight) = (rows.len(), |module: &FoldedModule| (module.time.device_ns, module.time.host_ns));
        let mut weights: Vec<_> = rows.iter().map(|(module, ..)| Reverse(weight(module))).collect();
        weights.sort_unstable();
        let mut deepest = 0;
        rows.retain(|&(module, depth, _)| {
            let is_kept = depth <= deepest && weights.get(MAX_MODULES).is_none_or(|least| weight(module) > least.0);
            deepest = if is_kept { depth + 1 } else { deepest.min(depth) };
            is_kept
        });
        let row = |(module, depth, pattern): &(&FoldedModule, usize, String)| {
            let FoldedModule { name, instances, time, .. } = module;
            let [device_ns, host_ns, idle_ns] =
                [time.device_ns, time.host_ns, time.idle_ns].map(|time| self.top.per_step(time));
            let place = self
                .places
                .module(&time.path, name, self.origin)
                .map(|place| place.searching(format!("module={pattern}")));
            let name = if *instances > 1 { format!("{name} × {instances}") } else { name.clone() };
            json!({ "path": pattern, "name": name, "depth": depth, "device_ns": device_ns, "host_ns": host_ns, "idle_ns": idle_ns, "place": place })
        };
        let [attributed, whole] = [
            total(roots.iter().map(|root| root.time.device_ns)),
            total(self.top.kernels.iter().map(|row| row.total_ns)),
        ];
        let per = if self.top.steps.is_empty() { "device" } else { "step" };
        let outside =
            format!("; {} of the kernel time is in no module", percent(share(whole - attributed, whole).max(0.0)));
        let note = format!("time per {per}{}", if whole > 0 { &outside } else { "" });
        json!({ "rows": rows.iter().map(row).collect::<Value>(), "all": all, "note": note })
    }

    pub fn idle(&self) -> Value {
        let causes = || self.top.idle.iter().filter(|row| row.kind != IdleKind::Setup);
        let rows = causes().take(MAX_ROWS).map(|row| {
            let place = Place::at(row.longest, self.origin, TrackKind::Kernels, row.label());
            json!({ "cause": row.kind.name(), "behind": row.behind, "line": row.line, "total_ns": row.total_ns, "place": place })
        });
        json!({ "rows": rows.collect::<Value>(), "all": causes().count(), "total_ns": total(causes().map(|row| row.total_ns)) })
    }

    pub fn gaps(&self) -> Value {
        let gaps = self.top.gaps.iter().map(|gap| {
            let moment = Moment {
                capture: gap.capture,
                device: gap.device,
                start_ns: gap.start_ns,
                duration_ns: gap.duration_ns,
            };
            json!({
                "rank": self.top.device_of(gap).map(|device| &device.label),
                "device": gap.device,
                "step": gap.step,
                "at_ns": gap.start_ns - self.origin,
                "duration_ns": gap.duration_ns,
                "host": format!("{}{}", if gap.setup { "in set-up, " } else { "" }, gap.explanation()),
                "next_kernel": gap.next_kernel,
                "place": Place::at(moment, self.origin, TrackKind::Kernels, "Idle"),
            })
        });
        gaps.collect()
    }

    /// Each leads to the first of its ranks that was profiled.
    pub fn groups(&self) -> Vec<Value> {
        placed(self.top.groups.iter().take(MAX_ROWS), |group| {
            let first = self.top.devices.iter().find(|device| group.ranks.contains(&device.rank))?;
            Some(Place::rank(first.capture))
        })
    }

    /// The devices that kept the others waiting longest.
    pub fn ranks(&self) -> Value {
        let mut devices: Vec<_> = self.top.devices.iter().collect();
        devices.sort_by_key(|device| Reverse(device.kept_waiting_ns));
        let mut json = first_rows(&devices, |device| Some(Place::rank(device.capture)));
        for (place, device) in devices.iter().enumerate().take(MAX_ROWS) {
            json["rows"][place]["label"] = json!(device.label);
        }
        json
    }
}
