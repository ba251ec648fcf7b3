//! Picks the first errors out of a log that may be gigabytes long.

use std::io::{self, BufRead, Read};

use crate::manifest::LogError;

const ERRORS_PER_LOG: usize = 10;
const BYTES_PER_LINE: u64 = 1000;

pub fn first_errors(name: &str, mut log: impl BufRead) -> io::Result<Vec<LogError>> {
    let mut errors = Vec::new();
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        if errors.len() == ERRORS_PER_LOG || log.by_ref().take(BYTES_PER_LINE).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        if !bytes.ends_with(b"\n") {
            log.skip_until(b'\n')?;
        }
        let text = String::from_utf8_lossy(&bytes);
        if is_error(text.trim()) {
            errors.push(LogError { log: name.into(), line, text: text.trim().into() });
        }
    }
    Ok(errors)
}

fn is_error(line: &str) -> bool {
    // CANN's quieter levels talk about errors all the time.
    if ["[DEBUG]", "[INFO]", "[WARNING]", "[EVENT]", "[TRACE]"].iter().any(|level| line.starts_with(level)) {
        return false;
    }
    // CANN's error reports begin with a code such as E10001 or EZ9999.
    let has_code = matches!(line.as_bytes(), [b'E', module, a, b, c, d, b':' | b'[' | b' ', ..]
        if module.is_ascii_alphanumeric() && [a, b, c, d].iter().all(|digit| digit.is_ascii_digit()));
    has_code || ["ERROR", "FATAL", "error:", "Error:", "ATC run failed"].iter().any(|word| line.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_errors_and_skips_talk_about_them() {
        let long = "x".repeat(5000);
        let log = format!(
            "[DEBUG] GE(1,atc): last error: none\n{long}\n[ERROR] GE(1,atc): {long}\nEvery thing\nE10001: bad value\n\
             EZ9999[PID: 7] inner\nRuntimeError: no device"
        );
        let found = first_errors("a.log", log.as_bytes()).unwrap();
        assert_eq!(found.iter().map(|error| error.line).collect::<Vec<_>>(), [3, 5, 6, 7]);
        assert_eq!(found[0].text.len(), 1000);
    }

    #[test]
    fn stops_after_ten() {
        assert_eq!(first_errors("a.log", "[ERROR] x\n".repeat(50).as_bytes()).unwrap().len(), 10);
    }
}
