//! Measurements of one thing.

use std::time::Instant;

use anyhow::Result;
use serde::Serialize;

use crate::bench::ROUNDS;

/// In the order in which they were taken.
#[derive(Clone, Default, Serialize)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Between two samples it interpolates. It is no number if there are none.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let place = share * sorted.len().saturating_sub(1) as f64;
        let at = |index: f64| sorted.get(index as usize).copied().unwrap_or(f64::NAN);
        at(place.floor()) + (at(place.ceil()) - at(place.floor())) * place.fract()
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.0.iter().copied().map(change).collect()
    }

    /// Round by round, so that a slow spell of the machine falls on both.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let pairs = self.0.iter().zip(&other.0);
        pairs.map(|(own, other)| combine(*own, *other)).collect()
    }

    pub fn over(&self, other: &Self) -> Self {
        self.with(other, |own, other| own / other)
    }
}

impl From<f64> for Samples {
    fn from(value: f64) -> Self {
        Self(vec![value])
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<Values: IntoIterator<Item = f64>>(values: Values) -> Self {
        Self(values.into_iter().collect())
    }
}

/// Measures each subject in turn, round after round.
pub async fn interleave<Subject, const COUNT: usize>(
    mut subjects: [Subject; COUNT],
    mut measure: impl AsyncFnMut(&mut Subject) -> Result<f64>,
) -> Result<[Samples; COUNT]> {
    let mut all = std::array::from_fn(|_| Samples::default());
    for _ in 0..ROUNDS {
        for (subject, samples) in subjects.iter_mut().zip(&mut all) {
            samples.push(measure(subject).await?);
        }
    }
    Ok(all)
}

pub async fn milliseconds<T>(work: impl Future<Output = Result<T>>) -> Result<f64> {
    let start = Instant::now();
    work.await?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}
