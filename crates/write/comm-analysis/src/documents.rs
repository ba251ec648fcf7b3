//! `communication.json` and `communication_matrix.json`.

use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};

use crate::Analysis;

pub fn write_communication(analyses: &[Analysis], out: impl Write) -> io::Result<()> {
    write(analyses, &Analysis::total(analyses), |analysis| analysis, out)
}

pub fn write_matrix(analyses: &[Analysis], out: impl Write) -> io::Result<()> {
    write(analyses, &Analysis::total(analyses), |analysis| &analysis.links, out)
}

/// An object with a part of each collective under `name@group`, and that of the total.
fn write<'a, P: Serialize>(
    analyses: &'a [Analysis],
    total: &'a Analysis,
    part: impl Fn(&'a Analysis) -> P,
    out: impl Write,
) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::new(BufWriter::with_capacity(1 << 16, out));
    let entries = analyses.iter().map(|analysis| (format!("{}@{}", analysis.name, analysis.group), part(analysis)));
    serializer.collect_map(entries.chain([(total.name.clone(), part(total))]))?;
    serializer.into_inner().flush()
}
