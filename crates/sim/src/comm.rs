//! Communication between ranks.
