//! Samples of the device and the host as systems: memory, links and CPUs.
