//! Reads the events of one block, and finds its way past damage.

use crate::blocks::next_event;
use crate::collect::Collector;
use crate::event::Event;
use crate::records::Records;
use crate::scan::{Scanner, Stop};

/// How the text of a block ends.
#[derive(Clone, Copy)]
pub enum Ending {
    BetweenEvents,
    /// Inside the event that starts here.
    Inside(usize),
    /// The list of events is closed here.
    Closed(usize),
}

pub struct Parsed {
    pub records: Records,
    /// The places in the block where text that is no event begins.
    pub malformed: Vec<usize>,
    pub ending: Ending,
}

/// With `is_final`, no more text will follow, so an event that does not end is passed over if another follows.
pub fn parse(text: &[u8], collector: &mut Collector, is_final: bool) -> Parsed {
    let (mut scanner, mut event, mut malformed) = (Scanner::new(text), Event::new(), Vec::new());
    let ending = loop {
        match scanner.peek() {
            Err(_) => break Ending::BetweenEvents,
            Ok(b',') => scanner.at += 1,
            Ok(b']') => break Ending::Closed(scanner.at),
            Ok(_) => {
                let start = scanner.at;
                match event.read(&mut scanner) {
                    Ok(()) => collector.add(&event),
                    Err(Stop::Cut) if !is_final => break Ending::Inside(start),
                    Err(stop) => match next_whole_event(text, start) {
                        None if stop == Stop::Cut => break Ending::Inside(start),
                        next => {
                            malformed.push(start);
                            scanner.at = next.unwrap_or(text.len());
                        }
                    },
                }
            }
        }
    };
    Parsed { records: collector.take(), malformed, ending }
}

/// Where reading can go on after damage at `place`. An object inside an event has no phase.
fn next_whole_event(text: &[u8], place: usize) -> Option<usize> {
    let mut starts = std::iter::successors(next_event(text, place + 1), |start| next_event(text, start + 1));
    let mut event = Event::new();
    starts.find(|&start| event.read(&mut Scanner::new(&text[start..])).is_ok() && !event.phase.is_empty())
}
