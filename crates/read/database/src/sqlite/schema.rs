//! The columns of a table, from the statement that created it.

/// Versions differ in letter case and in underscores: `allocationTime`, `allocation_time`.
pub fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

pub struct Table {
    pub root: u32,
    /// As [`plain`] gives them.
    pub columns: Vec<String>,
    /// The column that is the row's id, and is null in its record.
    pub id_column: Option<usize>,
}

impl Table {
    pub fn parse(root: u32, statement: &str) -> Option<Self> {
        let list = statement.split_once('(')?.1.rsplit_once(')')?.0.to_ascii_lowercase();
        let mut depth = 0;
        let definitions = list.split(|letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            letter == ',' && depth == 0
        });
        let (mut columns, mut is_integer, mut key) = (Vec::new(), Vec::new(), None);
        for definition in definitions.map(str::trim) {
            let (name, rest) = match definition.strip_prefix(['"', '`', '[', '\'']) {
                Some(quoted) => quoted.split_once(['"', '`', ']', '\''])?,
                None => definition.split_once([' ', '\t', '\n', '\r', '(']).unwrap_or((definition, "")),
            };
            let words: Vec<_> = definition.split(|letter: char| !letter.is_alphanumeric()).collect();
            let is_key = words.contains(&"primary");
            if definition.starts_with(name) && ["primary", "constraint", "unique", "check", "foreign"].contains(&name) {
                let named = definition.rsplit_once('(').map(|(_, names)| plain(names));
                key = key.or(columns.iter().position(|column| is_key && Some(column) == named.as_ref()));
            } else {
                key = key.or(is_key.then_some(columns.len()));
                columns.push(plain(name));
                is_integer.push(rest.split_whitespace().next() == Some("integer"));
            }
        }
        Some(Self { root, columns, id_column: key.filter(|&key| is_integer[key]) })
    }

    /// The place of a column. It may have had several names, with `|` between them.
    pub fn column(&self, names: &str) -> Option<usize> {
        names.split('|').map(plain).find_map(|name| self.columns.iter().position(|column| *column == name))
    }
}
