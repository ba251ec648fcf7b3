//! HCCL's numbers for data types, links and transports.

use std::borrow::Cow;

/// A number of one of the tables below.
pub type Number = u16;

pub const RESERVED: Number = 255;
/// No record told it.
pub const UNREPORTED: Number = u16::MAX - 1;
/// It does not apply to this task.
pub const INVALID: Number = u16::MAX;

pub fn number(raw: u32) -> Number {
    raw.try_into().unwrap_or(INVALID)
}

pub struct Codes(&'static [(Number, &'static str)]);

impl Codes {
    pub fn all(&self) -> impl Iterator<Item = (Number, &'static str)> + use<> {
        let common = [(RESERVED, "RESERVED"), (UNREPORTED, "N/A"), (INVALID, "INVALID_TYPE")];
        self.0.iter().copied().chain(common)
    }

    /// A number that is newer than the table stands for itself.
    pub fn name(&self, number: Number) -> Cow<'static, str> {
        let known = self.all().find(|&(candidate, _)| candidate == number);
        known.map_or_else(|| number.to_string().into(), |(_, name)| name.into())
    }
}

pub mod link {
    use super::Number;

    pub const ON_CHIP: Number = 0;
    pub const HCCS: Number = 1;
    pub const PCIE: Number = 2;
    pub const SIO: Number = 4;
    /// HCCS through a switch.
    pub const HCCS_SW: Number = 5;
}

pub const SDMA: Number = 0;
pub const RDMA_PAYLOAD: Number = 1;

pub const DATA_TYPES: Codes = Codes(&[
    (0, "INT8"),
    (1, "INT16"),
    (2, "INT32"),
    (3, "FP16"),
    (4, "FP32"),
    (5, "INT64"),
    (6, "UINT64"),
    (7, "UINT8"),
    (8, "UINT16"),
    (9, "UINT32"),
    (10, "FP64"),
    (11, "BFP16"),
    (12, "INT128"),
    (14, "HIF8"),
    (15, "FP8E4M3"),
    (16, "FP8E5M2"),
    (17, "FP8E8M0"),
]);

pub const LINKS: Codes = Codes(&[
    (link::ON_CHIP, "ON_CHIP"),
    (link::HCCS, "HCCS"),
    (link::PCIE, "PCIE"),
    (3, "ROCE"),
    (link::SIO, "SIO"),
    (link::HCCS_SW, "HCCS_SW"),
    (6, "STANDARD_ROCE"),
    (7, "UB"),
    (8, "UBoE"),
]);

pub const TRANSPORTS: Codes = Codes(&[(SDMA, "SDMA"), (1, "RDMA"), (2, "LOCAL"), (3, "UB"), (4, "ROCE")]);
pub const RDMA_TYPES: Codes = Codes(&[(0, "RDMA_SEND_NOTIFY"), (RDMA_PAYLOAD, "RDMA_SEND_PAYLOAD")]);
pub const REDUCTIONS: Codes = Codes(&[(0, "SUM"), (1, "MUL"), (2, "MAX"), (3, "MIN")]);
/// The CCU has its own word for a product.
pub const CCU_REDUCTIONS: Codes = Codes(&[(0, "SUM"), (1, "PROD"), (2, "MAX"), (3, "MIN")]);
