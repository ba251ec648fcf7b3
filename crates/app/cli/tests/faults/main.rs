//! The export against the simulator's ground truth, on sound captures and on damaged ones.

mod export;
mod inputs;
#[path = "../support/mod.rs"]
mod support;

mod bytes;
mod commands;
mod completeness;
mod damage;
mod demo;
mod exported;
mod interruptions;
mod keeping;
mod layouts;
mod limits;
mod metadata;
mod reasons;
mod sequences;
mod tasks;
mod texts;
mod torch;
mod transport;
mod truth;
mod values;
