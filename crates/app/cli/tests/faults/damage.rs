//! Any part of any file is cut, zeroed, flipped or deleted. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` try more.

use std::fs;

use npuprof_sim::{HARDWARE, Job};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::export::{Export, Kernel};
use crate::inputs::{Input, contents};
use crate::limits::capped_export;

/// More than two of the longest record that bears a magic number.
const LONG_RUN: usize = 600;

#[derive(Clone, Debug)]
pub enum Harm {
    Cut,
    /// This many bytes are taken out.
    Remove(usize),
    Zero(usize),
    /// This many bytes become all ones.
    Fill(usize),
    /// These bits of a byte.
    Flip(u8),
    DeleteFile,
}

#[derive(Clone, Debug)]
pub struct Damage {
    file: Index,
    at: Index,
    harm: Harm,
}

impl Damage {
    /// Returns what it did, in words.
    pub fn apply(&self, input: &Input, files: &[String]) -> String {
        let (file, mut offset) = (self.file.get(files), 0);
        if !input.path.join(file).metadata().is_ok_and(|status| status.len() > 0) {
            return format!("nothing more to {file}");
        }
        input.edit(file, |bytes| {
            offset = self.at.index(bytes.len());
            let size = bytes.len();
            let part = |length: usize| offset..size.min(offset + length);
            match self.harm {
                Harm::Cut => bytes.truncate(offset),
                Harm::Remove(length) => drop(bytes.drain(part(length))),
                // It runs on past the end, so that a whole record is always lost.
                Harm::Zero(length @ LONG_RUN..) => drop(bytes.splice(part(length), vec![0; length])),
                Harm::Zero(length) => bytes[part(length)].fill(0),
                Harm::Fill(length) => bytes[part(length)].fill(0xFF),
                Harm::Flip(bits) => bytes[offset] ^= bits,
                Harm::DeleteFile => {}
            }
        });
        if matches!(self.harm, Harm::DeleteFile) {
            fs::remove_file(input.path.join(file)).unwrap();
        }
        format!("{:?} at {offset} of {file}", self.harm)
    }
}

pub fn damage(harm: impl Strategy<Value = Harm>) -> impl Strategy<Value = Damage> {
    (any::<Index>(), any::<Index>(), harm).prop_map(|(file, at, harm)| Damage { file, at, harm })
}

/// Harm that shows, in a file's size or in its magic numbers.
pub fn evident() -> impl Strategy<Value = Harm> {
    let (removed, zeroed) = ((1..300usize).prop_map(Harm::Remove), (LONG_RUN..2000).prop_map(Harm::Zero));
    prop_oneof![Just(Harm::Cut), Just(Harm::DeleteFile), removed, zeroed]
}

/// Harm that may look like another value.
pub fn subtle() -> impl Strategy<Value = Harm> {
    prop_oneof![(1..=255u8).prop_map(Harm::Flip), (1..24usize).prop_map(Harm::Zero), (1..24usize).prop_map(Harm::Fill)]
}

pub fn config() -> Config {
    let given = Config::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { 40 };
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed };
    Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 40, ..given }
}

/// A short job with every kind of record, and its files. `.done` files are small targets unless `with_done`.
fn target(chip: Index, with_done: bool) -> (Input, Vec<String>) {
    let job = Job { hardware: *chip.get(&HARDWARE), kernels: 34, layers: 1, ranks: 2, ..Job::default() };
    let (input, _) = Input::of(&job);
    let files = contents(&input.path).into_keys().filter(|name| with_done || !name.ends_with(".done")).collect();
    (input, files)
}

/// Exports, and asserts what holds whatever the damage. Returns the kernels if the export claims to be complete.
fn survive(input: &Input) -> Option<Vec<Kernel>> {
    let raw = contents(&input.path);
    let export = capped_export(&input.path);
    let status = match export.code {
        0 => "complete",
        3 => "partial",
        _ => panic!("one damaged capture still has usable data: {export:#?}"),
    };
    let mut after = contents(&input.path);
    after.retain(|name, _| name.starts_with("host/") || name.starts_with("device_"));
    assert!(after == raw, "the raw files were changed");
    let health = export.health();
    assert_eq!(health["status"], status);
    let has_loss = health["findings"].as_array().unwrap().iter().any(|finding| finding["severity"] == "loss");
    assert_eq!(has_loss, status == "partial");
    Some(export.kernels()).filter(|_| status == "complete")
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn evident_damage_is_made_good_or_reported(chip: Index, damage in damage(evident())) {
        let (input, files) = target(chip, false);
        let done = damage.apply(&input, &files);
        println!("{}: {done}", chip.get(&HARDWARE).chip().name);
        if let Some(kernels) = survive(&input) {
            prop_assert!(!done.contains("/data/"), "complete after {done}");
            prop_assert!(kernels == Export::of(&target(chip, false).0.path).kernels(), "wrong after {done}");
        }
    }

    #[test]
    fn any_damage_is_survived(
        chip: Index,
        with_done in prop::bool::weighted(0.2),
        damages in prop::collection::vec(damage(prop_oneof![1 => evident(), 6 => subtle()]), 1..8),
    ) {
        let (input, files) = target(chip, with_done);
        let done: Vec<_> = damages.iter().map(|damage| damage.apply(&input, &files)).collect();
        println!("{}: {done:?}", chip.get(&HARDWARE).chip().name);
        survive(&input);
    }
}
