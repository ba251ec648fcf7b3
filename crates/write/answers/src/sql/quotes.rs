//! Text in double quotes.
//!
//! SQLite takes a quoted name that is no column for a string, so `SELECT "nmae"` gives that word in every row. With
//! that switched off it is an error. But queries that compare with a quoted value, as in `type = "Add"`, must go on
//! working, so those values get single quotes.

use rusqlite::{Connection, Error};

/// The query with single quotes around each quoted value that is no column. `connection` must refuse such values.
pub(super) fn with_values_requoted(connection: &Connection, query: &str) -> String {
    let mut query = query.to_owned();
    while let Err(Error::SqlInputError { msg, offset, .. }) = connection.prepare(&query) {
        let parts = usize::try_from(offset).ok().and_then(|offset| query.split_at_checked(offset));
        let Some((before, rest)) =
            parts.filter(|(before, _)| msg.starts_with("no such column") && expects_value(before))
        else {
            break;
        };
        let Some((value, after)) = rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) else { break };
        query = format!("{before}'{}'{after}", value.replace('\'', "''"));
    }
    query
}

/// Whether the text ends in a comparison or the like, or inside the list of an `IN`.
fn expects_value(before: &str) -> bool {
    let before = before.trim_end().to_ascii_lowercase();
    let ends_in = |text: &str, words: &[&str]| {
        words.contains(&text.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default())
    };
    let is_in_list = before.rsplit_once('(').is_some_and(|(outside, list)| {
        ends_in(outside.trim_end(), &["in"]) && !list.contains("select") && !list.contains(')')
    });
    // The first argument of a function is most likely a column, and the later ones values.
    let is_later_argument = before.ends_with(',')
        && before.matches('(').count() > before.matches(')').count()
        && !before.rsplit('(').next().unwrap_or_default().contains("select");
    before.ends_with(['=', '<', '>', '|'])
        || ends_in(&before, &["like", "glob", "is", "then", "else"])
        || is_in_list
        || is_later_argument
}
