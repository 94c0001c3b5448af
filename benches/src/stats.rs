//! Order statistics.

use std::time::Duration;

/// The smallest samples that these fractions of all samples do not exceed; NaN if there are none.
pub fn quantiles<const N: usize>(mut samples: Vec<f64>, fractions: [f64; N]) -> [f64; N] {
    samples.sort_unstable_by(f64::total_cmp);
    fractions.map(|fraction| {
        let rank = (fraction * samples.len() as f64).ceil() as usize;
        samples.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
    })
}

pub fn median(samples: Vec<f64>) -> f64 {
    quantiles(samples, [0.5])[0]
}

pub fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
