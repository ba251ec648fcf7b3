//! The tables of `diff`, which the terminal and Markdown share.

use std::cmp::Reverse;

use npuprof_base::units::{duration, growth, signed_duration};
use npuprof_insight::Diff;
use npuprof_insight::diff::{Aspect, Change, Replacement, Through, Verdict};
use npuprof_model::{Breakdown, Nanos};

/// Unless more rows are asked for.
const ROWS: usize = 12;
const FEW_ROWS: usize = 5;

pub(super) enum Field {
    Word(&'static str),
    /// Text from a profile.
    Name(String),
    Number(String),
    /// A difference in time, which is shown as good or bad.
    Effect(Nanos),
}

pub(super) struct Table {
    pub title: String,
    pub note: String,
    /// The names of the columns, with commas between them. A column that is empty in all rows is left out.
    pub header: String,
    pub rows: Vec<Vec<Field>>,
    /// How many rows there are, shown or not.
    pub length: usize,
}

impl Table {
    fn new(title: &str, note: &str, header: &str, rows: impl Iterator<Item = Vec<Field>>, most: usize) -> Self {
        let mut rows: Vec<_> = rows.collect();
        let length = rows.len();
        rows.truncate(most);
        Self { title: title.into(), note: note.into(), header: header.into(), rows, length }
    }
}

/// `before_ns`, `after_ns`, the effect, and the change with its interval.
fn compared(before: Nanos, after: Nanos, noise: Option<f64>) -> [Field; 5] {
    let noise = noise.filter(|_| before > 0 && after > 0).map(|noise| format!("±{:.1}%", 100.0 * noise));
    let [change, noise] = [growth(before, after), noise.unwrap_or_default()].map(Field::Number);
    [Field::Number(duration(before)), Field::Number(duration(after)), Field::Effect(after - before), change, noise]
}

fn of_change(change: &Change) -> [Field; 5] {
    let noise = change.noise_ns.map(|noise| noise as f64 / change.before_ns.max(1) as f64);
    compared(change.before_ns, change.after_ns, noise)
}

/// The time of the whole, and its parts where they are known.
pub(super) fn totals(diff: &Diff) -> Table {
    let (before, after) = (diff.before.time, diff.after.time);
    let row =
        |name, before, after, noise| [Field::Word(name)].into_iter().chain(compared(before, after, noise)).collect();
    let parts = before.parts().into_iter().zip(after.parts()).filter(|_| diff.per_step && !diff.on_host);
    let parts = parts.filter(|((_, before), (_, after))| *before != 0 || *after != 0);
    let parts = parts.map(|((name, before), (_, after))| row(name, before, after, None));
    let rows = [row("Total", before.duration_ns, after.duration_ns, diff.noise)].into_iter().chain(parts);
    let title = if diff.per_step { "Time per step" } else { "Time of A's launches" };
    let note = if diff.on_host { "on the host" } else { "on the mean device" };
    Table::new(title, note, ",A,B,Effect,Change,Noise", rows, usize::MAX)
}

/// The tables that explain the change. `limit` is the most rows of each.
pub(super) fn details(diff: &Diff, limit: Option<usize>) -> Vec<Table> {
    let (rows, few) = (limit.unwrap_or(ROWS), limit.unwrap_or(FEW_ROWS));
    let mut tables = vec![causes(diff), groups(diff, rows), replacements(diff, few), unpaired(diff, few)];
    if diff.per_step && !diff.on_host {
        let steps = diff.steps.iter().map(|step| (step.step.to_string(), step.before, step.after));
        tables.push(most_changed("Step", steps.collect(), |time| time.duration_ns, limit.unwrap_or(3)));
        // A slow rank lengthens every rank's step, but only its own computing or idle time.
        let devices = diff.devices.iter().map(|device| (device.label.clone(), device.before, device.after));
        tables.push(most_changed("Rank", devices.collect(), |time| time.duration_ns - time.exposed_ns, few));
    }
    tables.retain(|table| table.length > 0 || table.note.ends_with("unchanged"));
    tables
}

fn causes(diff: &Diff) -> Table {
    let rows = diff.causes.iter().map(|cause| {
        [Field::Word(cause.by.name()), Field::Name(cause.change.key.label())]
            .into_iter()
            .chain(of_change(&cause.change))
            .collect()
    });
    Table::new("Where the change is", "", "By,Name,A,B,Effect,Change,Noise", rows, usize::MAX)
}

fn runs(change: &Change) -> Field {
    let text = |count: f64| format!("{count:.2}").trim_end_matches('0').trim_end_matches('.').to_owned();
    let (before, after) = (text(change.before_count), text(change.after_count));
    Field::Number(if before == after { after } else { format!("{before} → {after}") })
}

/// Those that both runs have. A benchmark's few kernels are shown even if they are unchanged.
fn groups(diff: &Diff, most: usize) -> Table {
    let shared: Vec<_> =
        diff.folded.iter().filter(|change| !matches!(change.verdict, Verdict::Appeared | Verdict::Went)).collect();
    let count = |verdict| shared.iter().filter(|change| change.verdict == verdict).count();
    let (unclear, unchanged) = (count(Verdict::Unclear), count(Verdict::Unchanged));
    let changed = shared.len() - unclear - unchanged;
    let title = match diff.by {
        Aspect::Type | Aspect::Name | Aspect::Shape => format!("Kernels and collectives by {}", diff.by.name()),
        Aspect::Module => "Own time by module".into(),
        by => format!("Time by {}", by.name()),
    };
    let note = match unclear {
        _ if shared.is_empty() => String::new(),
        0 => format!("{changed} changed, {unchanged} unchanged"),
        _ => format!("{changed} changed, {unclear} unclear, {unchanged} unchanged"),
    };
    let row = |change: &&Change| {
        let core = Field::Name(change.key.core.clone().unwrap_or_default());
        let per_launch = change.before_launch_ns.zip(change.after_launch_ns);
        let per_launch = per_launch.map(|(before, after)| format!("{} → {}", duration(before), duration(after)));
        let named = [Field::Word(change.verdict.into()), Field::Name(change.key.label()), core];
        named
            .into_iter()
            .chain(of_change(change))
            .chain([Field::Number(per_launch.unwrap_or_default()), runs(change)])
            .collect()
    };
    let shown = shared.iter().take(if diff.per_step { changed + unclear } else { usize::MAX }).map(row);
    Table::new(&title, &note, ",Name,Core,A,B,Effect,Change,Noise,Per launch,Runs", shown, most)
}

fn replacements(diff: &Diff, most: usize) -> Table {
    let row = |one: &Replacement| {
        let within = one.within.as_deref().filter(|within| !within.is_empty());
        let within = within
            .map(|path| if one.through == Through::Module { path.rsplit('/').next().unwrap_or(path) } else { path });
        let within = within.map_or(Field::Word("the same position"), |name| Field::Name(name.into()));
        let names = [Field::Name(one.before.join(" + ")), Field::Name(one.after.join(" + ")), within];
        names.into_iter().chain(compared(one.before_ns, one.after_ns, None)).collect()
    };
    Table::new(
        "Renamed or fused",
        "",
        "In A,In B,Within,A,B,Effect,Change,Noise",
        diff.replacements.iter().map(row),
        most,
    )
}

fn unpaired(diff: &Diff, most: usize) -> Table {
    let row = |change: &Change| {
        let named = [Field::Word(change.verdict.into()), Field::Name(change.key.label())];
        named.into_iter().chain([Field::Effect(change.effect_ns), runs(change)]).collect()
    };
    let rows = diff.folded.iter().filter(|change| change.is_unpaired()).map(row);
    Table::new(
        "Without a partner",
        if diff.per_step { "" } else { "not in the total" },
        ",Name,Effect,Runs",
        rows,
        most,
    )
}

/// The steps or ranks whose `measure` changed most.
fn most_changed(
    noun: &str,
    mut all: Vec<(String, Breakdown, Breakdown)>,
    measure: fn(&Breakdown) -> Nanos,
    most: usize,
) -> Table {
    let count = all.len();
    all.retain(|(_, before, after)| before != after && count > 1);
    all.sort_by_key(|(_, before, after)| Reverse(measure(after).abs_diff(measure(before))));
    let row = |(label, before, after): (String, Breakdown, Breakdown)| {
        let parts = before.parts().into_iter().zip(after.parts());
        let parts = parts.map(|((_, before), (_, after))| Field::Number(signed_duration(after.saturating_sub(before))));
        [Field::Number(label)]
            .into_iter()
            .chain(compared(before.duration_ns, after.duration_ns, None))
            .chain(parts)
            .collect()
    };
    let header = format!("{noun},A,B,Effect,Change,Noise,Computing,Exposed,Idle");
    let (title, note) = (format!("{noun}s that changed most"), format!("of {count} that both runs have"));
    Table::new(&title, &note, &header, all.into_iter().take(most).map(row), most)
}
