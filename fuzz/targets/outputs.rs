//! Any file of a capture, all the way to what a command writes.
//!
//! An input takes as long as hundreds do in the other targets. Copy their corpora of captures into this one's, so that
//! it starts from what they have found.

#![no_main]

use npuprof_fuzz::Damage;
use npuprof_fuzz::outputs::{analyze, answers, query, torch};
use npuprof_fuzz::seeds::{self, Topic::*};

npuprof_fuzz::target!(
    seeds::captures(&[Tasks, Counters, Graphs, Communication, DeviceSamples, HostSamples, Framework], " .done"),
    write
);

fn write(damage: &Damage) {
    let command = match damage.variant % 4 {
        0 => answers,
        _ if npuprof_torch::is_profile(&damage.seed.folder) => torch,
        1 => analyze,
        _ => query,
    };
    damage.in_files(|folder| command(folder, tempfile::tempdir().unwrap().path()));
}
