//! The archives that `bundle --verify` reads, and the ONNX models whose weights `bundle --model` looks for.

#![no_main]

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use clap::{Args, FromArgMatches};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use npuprof_bundle::BundleArgs;
use npuprof_fuzz::{Edit, with_file};

fn bundle(options: &[(&str, &Path)]) {
    let words = options.iter().flat_map(|(name, path)| [name.as_ref(), path.as_os_str()]);
    let command = BundleArgs::augment_args(clap::Command::new("bundle").no_binary_name(true));
    npuprof_bundle::run(BundleArgs::from_arg_matches(&command.get_matches_from(words)).unwrap(), &[]).ok();
}

/// A sound bundle, uncompressed so that edits reach its entries.
static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    with_file("model.om", b"weights", |model| {
        let (path, mut archive) = (model.with_file_name("sound.tar.gz"), Vec::new());
        bundle(&[("--model", model), ("--output", &path)]);
        io::copy(&mut GzDecoder::new(File::open(path).unwrap()), &mut archive).unwrap();
        archive
    })
});

libfuzzer_sys::fuzz_target!(|input: (Vec<Edit>, &[u8])| {
    let (edits, model) = input;
    let (mut archive, mut packed) = (ARCHIVE.clone(), GzEncoder::new(Vec::new(), Compression::none()));
    edits.iter().for_each(|edit| edit.apply(&mut archive));
    packed.write_all(&archive).unwrap();
    with_file("damaged.tar.gz", &packed.finish().unwrap(), |path| bundle(&[("--verify", path)]));
    with_file("model.onnx", model, |model| {
        bundle(&[("--model", model), ("--output", &model.with_file_name("out.tar.gz"))]);
    });
});
