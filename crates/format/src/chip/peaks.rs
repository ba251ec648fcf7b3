//! The highest rates of computing and of memory traffic that each product can reach.

/// A cube core multiplies two 16 × 16 matrices of FP16 or BF16 in one cycle.
const FLOP_PER_CYCLE: f64 = 8192.0;
const TIB: f64 = (1u64 << 40) as f64;

/// A version of a chip as it is sold.
struct Product {
    name: &'static str,
    cores: u32,
    mhz: f64,
    /// Gigabytes of memory, and the TiB/s of a card that has them.
    memory: &'static [(u64, f64)],
}

const PRODUCTS: [Product; 6] = [
    Product { name: "910B1", cores: 24, mhz: 1850.0, memory: &[] },
    Product { name: "910B2", cores: 24, mhz: 1800.0, memory: &[(64, 1.6)] },
    Product { name: "910B3", cores: 20, mhz: 1800.0, memory: &[(64, 1.6)] },
    Product { name: "910B4", cores: 20, mhz: 1500.0, memory: &[(32, 0.8), (64, 1.6)] },
    Product { name: "910A", cores: 32, mhz: 1000.0, memory: &[] },
    Product { name: "310P3", cores: 8, mhz: 1060.0, memory: &[] },
];

/// What is known of one Ascend chip and its peaks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peaks {
    /// The product, such as `Ascend910B3`, or else the name that was given.
    pub name: Option<String>,
    pub cube_cores: Option<u32>,
    pub mhz: Option<f64>,
    /// Floating-point operations a second in matrix products of FP16 or BF16.
    pub flops: Option<f64>,
    /// Bytes a second between the cores and the device's memory.
    pub bandwidth: Option<f64>,
}

/// The peaks of an Ascend chip, from whatever a profile says of it.
///
/// `name` is a family (`Ascend910B`) or a product (`910B3`, `Ascend910B4-1`). Cores and clock that are given win over
/// the product's, because real chips often run at a clock that no data sheet has.
pub fn peaks(name: Option<&str>, cube_cores: Option<u32>, mhz: Option<f64>, memory_bytes: Option<u64>) -> Peaks {
    let name = name.map(str::trim).filter(|name| !name.is_empty() && *name != super::UNNAMED);
    let (cube_cores, mhz) = (cube_cores.filter(|&cores| cores > 0), mhz.filter(|mhz| mhz.is_finite() && *mhz > 0.0));
    let short = name.unwrap_or_default().to_ascii_uppercase().replace("ASCEND", "").replace(' ', "");
    let named = PRODUCTS.iter().find(|product| short.starts_with(product.name));
    let alike = || PRODUCTS.iter().filter(|of| of.name.starts_with(&short) && Some(of.cores) == cube_cores);
    // A clock that was measured from cycles over time is a little off.
    let by_clock = alike().find(|of| mhz.is_some_and(|mhz| (mhz / of.mhz - 1.0).abs() < 0.01));
    let product = named.or(by_clock);
    let bandwidth = match product {
        Some(product) => agreed_bandwidth([product].into_iter(), memory_bytes),
        None => agreed_bandwidth(alike(), memory_bytes),
    };
    let (cube_cores, mhz) = (cube_cores.or(product.map(|of| of.cores)), mhz.or(product.map(|of| of.mhz)));
    Peaks {
        name: product.map(|product| format!("Ascend{}", product.name)).or(name.map(String::from)),
        cube_cores,
        mhz,
        flops: cube_cores.zip(mhz).map(|(cores, mhz)| f64::from(cores) * mhz * 1e6 * FLOP_PER_CYCLE),
        bandwidth,
    }
}

/// The bandwidth that all these products have with this much memory, if it is known and the same.
fn agreed_bandwidth<'a>(products: impl Iterator<Item = &'a Product>, memory_bytes: Option<u64>) -> Option<f64> {
    // The driver keeps a few gigabytes for itself.
    let fits =
        |gigabytes: u64| memory_bytes.is_none_or(|bytes| (gigabytes * 3 / 4..=gigabytes).contains(&(bytes >> 30)));
    let mut rates = Vec::new();
    for product in products {
        if product.memory.is_empty() {
            return None;
        }
        rates.extend(product.memory.iter().filter(|&&(gigabytes, _)| fits(gigabytes)).map(|&(_, rate)| rate));
    }
    let first = *rates.first()?;
    rates.iter().all(|&rate| rate == first).then_some(first * TIB)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name, TFLOPS and TiB/s.
    fn shown(name: &str, cores: u32, mhz: f64, gigabytes: Option<u64>) -> String {
        let peaks = peaks(Some(name), Some(cores), Some(mhz), gigabytes.map(|gigabytes| gigabytes << 30));
        let figure = |value: Option<f64>, unit: f64| value.map_or("?".into(), |value| format!("{:.1}", value / unit));
        format!(
            "{} {} {}",
            peaks.name.as_deref().unwrap_or("?"),
            figure(peaks.flops, 1e12),
            figure(peaks.bandwidth, TIB)
        )
    }

    #[test]
    fn a_product_is_known_by_its_name_or_by_its_cores_and_clock() {
        assert_eq!(shown("910b1", 0, 0.0, None), "Ascend910B1 363.7 ?");
        assert_eq!(shown("Ascend910B", 24, 1800.0, None), "Ascend910B2 353.9 1.6");
        assert_eq!(shown("", 20, 1799.9, None), "Ascend910B3 294.9 1.6");
        assert_eq!(shown("Ascend910B4-1", 0, 0.0, Some(61)), "Ascend910B4 245.8 1.6");
        assert_eq!(shown("Ascend910A", 0, 0.0, None), "Ascend910A 262.1 ?");
        assert_eq!(shown("Ascend310P", 8, 1060.0, None), "Ascend310P3 69.5 ?");
    }

    #[test]
    fn a_peak_that_does_not_follow_is_left_open() {
        assert_eq!(shown("Ascend910B", 20, 1650.0, None), "Ascend910B 270.3 ?");
        assert_eq!(shown("Ascend910B", 20, 1650.0, Some(29)), "Ascend910B 270.3 0.8");
        assert_eq!(shown("Ascend910B4", 0, 0.0, None), "Ascend910B4 245.8 ?");
        assert_eq!(shown("Ascend950", 20, 1800.0, None), "Ascend950 294.9 ?");
        assert_eq!(shown("Ascend910B", 0, 1800.0, None), "Ascend910B ? ?");
    }
}
