//! The links between a device and others: their traffic, and their errors.

pub mod hccs;
pub mod netdev;
pub mod pcie;
pub mod ports;
pub mod ub;
