//! How far two sums of means may differ by chance.

use npuprof_base::statistics::median;
use npuprof_model::Nanos;

/// With fewer samples than this, a class takes the relative spread of all classes together.
const OWN_SPREAD_FROM: f64 = 8.0;
const FEWEST_DEGREES: f64 = 2.0;

/// The samples of one class of steps or of one kernel, and how often their mean counts in a sum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub weight: f64,
    pub count: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Part {
    /// `squares` is 0 where the spread is unknown, and the mean then counts as one sample.
    pub fn of_sums(weight: f64, count: f64, sum: f64, squares: f64) -> Self {
        let mean = sum / count.max(1.0);
        let variance = ((squares - sum * mean) / (count - 1.0).max(1.0)).max(0.0);
        Self { weight, count: if squares > 0.0 { count } else { 1.0 }, mean, variance }
    }

    pub fn of(weight: f64, values: &[Nanos]) -> Self {
        let values = || values.iter().map(|&value| value as f64);
        Self::of_sums(weight, values().count() as f64, values().sum(), values().map(|value| value * value).sum())
    }

    /// The spread of the differences within pairs, around their common ratio. What lengthens both of a pair alike is
    /// then no noise.
    pub fn of_pairs(weight: f64, before: &[Nanos], after: &[Nanos]) -> Self {
        let [first, second] = [before, after].map(|values| Self::of(weight, values));
        let ratio = second.mean / first.mean.max(1.0);
        let squares = before.iter().zip(after).map(|(&before, &after)| (after as f64 - ratio * before as f64).powi(2));
        Self { variance: squares.sum::<f64>() / (first.count - 1.0).max(1.0), ..first }
    }
}

pub(super) fn time_of(parts: &[Part]) -> f64 {
    parts.iter().map(|part| part.weight * part.mean).sum()
}

/// Half the width of the 99% interval of the difference between two weighted sums, by Welch's method. `None` if there
/// are too few samples.
pub(super) fn of_difference(sides: &[Vec<Part>; 2]) -> Option<f64> {
    let parts = || sides.iter().flatten().filter(|part| part.mean > 0.0);
    let pooled_degrees: f64 = parts().map(|part| part.count - 1.0).sum();
    if pooled_degrees < FEWEST_DEGREES {
        return None;
    }
    let relative = |part: &Part| (part.count - 1.0) * part.variance / part.mean.powi(2);
    let pooled = parts().map(relative).sum::<f64>() / pooled_degrees;
    let of_mean = |part: &Part, variance: f64| part.weight.powi(2) * variance / part.count;
    let few = parts().filter(|part| part.count < OWN_SPREAD_FROM);
    let of_few = few.map(|part| of_mean(part, pooled * part.mean.powi(2))).sum();
    let many = parts().filter(|part| part.count >= OWN_SPREAD_FROM);
    let terms = many.map(|part| (of_mean(part, part.variance), part.count - 1.0)).chain([(of_few, pooled_degrees)]);
    let (variance, doubt) =
        terms.fold((0.0, 0.0), |(sum, doubt), (term, degrees): (f64, f64)| (sum + term, doubt + term * term / degrees));
    Some(if variance > 0.0 { student(variance * variance / doubt) * variance.sqrt() } else { 0.0 })
}

/// How far the interval around the difference of two times reaches towards no change.
///
/// Noise grows with the time, so it is the ratio of the two that is evenly uncertain. Otherwise the spread of a run that
/// got four times slower could hide that very change.
pub(super) fn towards_no_change(half_width: f64, [before, after]: [Nanos; 2]) -> f64 {
    if before <= 0 || after <= 0 {
        return half_width;
    }
    let (before, after) = (before as f64, after as f64);
    let of_ratio = half_width / (before.hypot(after) / std::f64::consts::SQRT_2);
    half_width.min(after * if after > before { -(-of_ratio).exp_m1() } else { of_ratio.exp_m1() })
}

/// The 99.5th percentile of Student's distribution, from its series in the inverse of the degrees of freedom.
fn student(degrees: f64) -> f64 {
    [2.5758, 4.917, 8.835, 12.14, 12.1, 13.5].into_iter().rev().fold(0.0, |sum, term| term + sum / degrees)
}

/// For each duration in the order of the run, whether it is no one-off.
///
/// One-offs lie far from the median, and are either a warm-up of at most a third of the run or at most one in
/// `rarity` of the rest. Any more of them are the way that the program runs.
pub(super) fn typical(durations: &[Nanos], rarity: usize) -> Vec<bool> {
    let middle = median(durations.iter().copied());
    let deviation = median(durations.iter().map(|duration| (duration - middle).abs()));
    let reach = deviation.saturating_mul(6).max(middle / 10);
    let mut is_typical: Vec<_> =
        durations.iter().map(|one| durations.len() < 5 || (one - middle).abs() <= reach).collect();
    let leading = is_typical.iter().take_while(|&&is_typical| !is_typical).count();
    let warm_up = if 3 * leading <= durations.len() { leading } else { 0 };
    let rest = &mut is_typical[warm_up..];
    if rest.iter().filter(|&&is_typical| !is_typical).count() > (rest.len() / rarity).max(1) {
        rest.fill(true);
    }
    is_typical
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_agree_with_the_tables() {
        for (degrees, tabled) in [(2.0, 9.925), (3.0, 5.841), (10.0, 3.169), (120.0, 2.617)] {
            assert!((student(degrees) / tabled - 1.0).abs() < 0.01, "{degrees}");
        }
        // Ten samples on each side with a variance of 1000/9, so 18 degrees of freedom.
        let sides = [100, 200].map(|mean| vec![Part::of(1.0, &[mean - 10, mean + 10].repeat(5))]);
        assert!((of_difference(&sides).unwrap() - 2.878 * (200.0f64 / 9.0).sqrt()).abs() < 0.02);
        assert_eq!(of_difference(&[vec![Part::of(1.0, &[5])], vec![Part::of(1.0, &[6, 7])]]), None);
    }

    #[test]
    fn the_spread_of_a_far_slower_run_does_not_hide_that_it_is_slower() {
        let sides = [[21_100, 21_300], [79_100, 98_900]].map(|steps| vec![Part::of(1.0, &steps)]);
        let half_width = of_difference(&sides).unwrap();
        assert!(half_width > 67_800.0 && towards_no_change(half_width, [21_200, 89_000]) < 67_800.0);
        assert!((towards_no_change(20.0, [1000, 1010]) - 20.0).abs() < 0.2);
    }

    #[test]
    fn a_warm_up_and_a_rare_stall_are_one_offs_but_a_regular_stall_is_not() {
        let left_out = |durations: &[Nanos]| typical(durations, 10).iter().filter(|&&is_typical| !is_typical).count();
        assert_eq!(left_out(&[&[900; 5][..], &[100; 20], &[400], &[101; 9]].concat()), 6);
        assert_eq!(left_out(&[100, 101, 99, 150].repeat(10)), 0);
    }
}
