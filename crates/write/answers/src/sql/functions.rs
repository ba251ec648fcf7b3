//! The statistical and mathematical functions of `npuprof sql`. Each gives null where it has no finite result.

use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// As SQLite's own, which its bundled build leaves out.
const UNARY: [(&str, Unary); 24] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("floor", f64::floor),
    ("ln", f64::ln),
    ("log", f64::log10),
    ("log10", f64::log10),
    ("log2", f64::log2),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
    ("trunc", f64::trunc),
];
/// They leave an integer as it is, which a time since 1970 would not survive as a float.
const ROUNDING: [&str; 4] = ["ceil", "ceiling", "floor", "trunc"];
const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2),
    ("log", |base, x| x.log(base)),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub(super) fn register(connection: &Connection) -> Result<()> {
    use rusqlite::types::Value;
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    let finite = |result: Option<f64>| result.filter(|result| result.is_finite());
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, flags, move |call| match call.get_raw(0) {
            ValueRef::Integer(whole) if ROUNDING.contains(&name) => Ok(Value::Integer(whole)),
            _ => Ok(finite(number(call, 0).map(function)).into()),
        })?;
    }
    for (name, function) in BINARY {
        let apply = move |call: &Context| Ok(finite(number(call, 0).zip(number(call, 1)).map(|(x, y)| function(x, y))));
        connection.create_scalar_function(name, 2, flags, apply)?;
    }
    connection.create_scalar_function("pi", 0, flags, |_| Ok(std::f64::consts::PI))?;
    connection.create_aggregate_function("median", 1, flags, Statistic(percentile))?;
    connection.create_aggregate_function("percentile", 2, flags, Statistic(percentile))?;
    connection.create_aggregate_function("stddev", 1, flags, Statistic(standard_deviation))
}

fn number(call: &Context, argument: usize) -> Option<f64> {
    match call.get_raw(argument) {
        ValueRef::Integer(number) => Some(number as f64),
        ValueRef::Real(number) => Some(number),
        other => other.as_str().ok()?.trim().parse().ok(),
    }
}

/// A function of all values that are not null, and of the percentage that is asked for.
struct Statistic(fn(&mut [f64], f64) -> Option<f64>);

impl Aggregate<(Vec<f64>, f64), Option<f64>> for Statistic {
    fn init(&self, call: &mut Context) -> Result<(Vec<f64>, f64)> {
        let percent =
            if call.len() > 1 { number(call, 1).filter(|percent| (0.0..=100.0).contains(percent)) } else { Some(50.0) };
        Ok((
            Vec::new(),
            percent.ok_or_else(|| Error::UserFunctionError("give percentile() a number from 0 to 100".into()))?,
        ))
    }

    fn step(&self, call: &mut Context, (values, _): &mut (Vec<f64>, f64)) -> Result<()> {
        values.extend(number(call, 0));
        Ok(())
    }

    fn finalize(&self, _: &mut Context, state: Option<(Vec<f64>, f64)>) -> Result<Option<f64>> {
        Ok(state.and_then(|(mut values, percent)| self.0(&mut values, percent)))
    }
}

/// It lies on the line between the two nearest values.
fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let place = values.len().checked_sub(1)? as f64 * percent / 100.0;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    Some(below + (above - below) * place.fract())
}

/// The sample standard deviation, which divides by one less than the count.
fn standard_deviation(values: &mut [f64], _: f64) -> Option<f64> {
    let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    (count > 1.0).then(|| (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_skip_nulls_and_what_has_no_result_is_null() {
        let connection = Connection::open_in_memory().unwrap();
        register(&connection).unwrap();
        let ask = |what: &str| {
            let query = format!("WITH t(x) AS (VALUES (8), (2), (NULL), (4), (6)) SELECT {what} FROM t");
            connection.query_row(&query, [], |row| row.get::<_, Option<f64>>(0))
        };
        let answers = [
            "median(x)",
            "percentile(x, 100)",
            "percentile(x, 25)",
            "round(pow(stddev(x), 2) * 3)",
            "log(2, x)",
            "sqrt(-x)",
        ];
        assert_eq!(
            answers.map(|what| ask(what).unwrap()),
            [Some(5.0), Some(8.0), Some(3.5), Some(20.0), Some(3.0), None]
        );
        assert_eq!(ask("floor(1700000000000000001) % 10").unwrap(), Some(1.0));
        assert!(ask("percentile(x, 101)").unwrap_err().to_string().contains("from 0 to 100"));
    }
}
