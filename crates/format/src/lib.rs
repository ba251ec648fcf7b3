//! The bytes of an Ascend capture. This crate reads and writes them and knows nothing of their meaning.
