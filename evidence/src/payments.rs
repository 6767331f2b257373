//! The payments that a subject made in a period, and that there were no others.

use tenzro_primitives::Did;
use tenzro_runtime::state::{PaymentRecord, State, StateError, keys};

use crate::Period;

pub struct Payments {
    /// At any time.
    pub count: u64,
    /// The index of the first of `run`.
    pub(crate) first: u64,
    /// Those of the period, with the one on either side if there is one.
    pub(crate) run: Vec<PaymentRecord>,
    period: Period,
}

impl Payments {
    /// The chain lists them in order of time, so a search finds the period's start.
    pub(crate) fn read(
        state: &impl State,
        subject: Did,
        count: u64,
        period: Period,
    ) -> Result<Self, StateError> {
        let read = |index| state.require(keys::SubjectPayment { subject, index });
        let mut low = 0;
        let mut high = period.from.map_or(0, |_| count);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if period.starts_after(read(middle)?.time) {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        let first = low.saturating_sub(1);
        let mut run = Vec::<PaymentRecord>::new();
        for index in first..count {
            if run.last().is_some_and(|last| period.ends_before(last.time)) {
                break;
            }
            run.push(read(index)?);
        }
        Ok(Self {
            count,
            first,
            run,
            period,
        })
    }

    pub fn in_period(&self) -> impl Iterator<Item = &PaymentRecord> {
        self.run
            .iter()
            .filter(|payment| self.period.contains(payment.time))
    }

    pub(crate) fn indexed(&self) -> impl Iterator<Item = (u64, &PaymentRecord)> {
        (self.first..).zip(&self.run)
    }
}
