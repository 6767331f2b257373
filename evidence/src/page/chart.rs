//! Calls over time, as stacked bars.

use std::collections::BTreeMap;

use maud::{Markup, html};
use tenzro_primitives::Timestamp;

use super::words::time;

pub(super) const SERIES: [&str; 4] = ["Succeeded", "Ran, without success", "Held", "Refused"];
/// In seconds. Each is a multiple of the one before.
const STEPS: [(u64, &str); 13] = [
    (1, "second"),
    (5, "5 seconds"),
    (15, "15 seconds"),
    (60, "minute"),
    (300, "5 minutes"),
    (900, "15 minutes"),
    (3600, "hour"),
    (21_600, "6 hours"),
    (86_400, "day"),
    (604_800, "week"),
    (2_419_200, "4 weeks"),
    (31_449_600, "52 weeks"),
    (3_144_960_000, "century"),
];
const MAX_BARS: u64 = 96;
const MIN_BARS: u64 = 12;
const LEFT: f64 = 56.0;
const WIDTH: f64 = 660.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 170.0;

/// One for each of the series.
pub(super) type Counts = [u64; 4];

/// Its bars widen as the times spread.
#[derive(Default)]
pub(super) struct Timeline {
    step: usize,
    /// By the second at which each starts.
    bars: BTreeMap<u64, Counts>,
}

impl Timeline {
    pub(super) fn add(&mut self, time: Timestamp, series: usize) {
        self.bar(time.as_millis() / 1000)[series] += 1;
        while self.length() > MAX_BARS && self.step + 1 < STEPS.len() {
            self.step += 1;
            for (start, counts) in std::mem::take(&mut self.bars) {
                self.bar(start)
                    .iter_mut()
                    .zip(counts)
                    .for_each(|(sum, count)| *sum += count);
            }
        }
    }

    pub(super) fn chart(&self) -> Markup {
        let (Some(&first), (step, unit)) = (self.bars.keys().next(), STEPS[self.step]) else {
            return html! { p { "The records show no call." } };
        };
        let length = self.length().max(MIN_BARS);
        let most = self
            .bars
            .values()
            .map(|counts| counts.iter().sum::<u64>())
            .max()
            .unwrap_or(1)
            .next_multiple_of(2);
        let width = WIDTH / length as f64;
        let scale = HEIGHT / most as f64;
        let at = |second: u64| time(Timestamp::from_millis(second * 1000));
        html! {
            figure {
                svg viewBox="0 0 720 206" role="img" aria-label={ "Calls in each " (unit) } {
                    @for level in [0, most / 2, most] {
                        @let y = TOP + HEIGHT - level as f64 * scale;
                        line x1=(LEFT) x2=(LEFT + WIDTH) y1=(y) y2=(y) {}
                        text x=(LEFT - 6.0) y=(y + 4.0) text-anchor="end" { (level) }
                    }
                    @for (start, counts) in &self.bars {
                        @for (series, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                            // One refusal among a million calls still has to show.
                            @let y = TOP + HEIGHT - counts[..=series].iter().sum::<u64>() as f64 * scale;
                            rect class={ "series" (series) } x=(format!("{:.1}", LEFT + ((start - first) / step) as f64 * width + width * 0.1)) y=(format!("{:.1}", y.min(TOP + HEIGHT - 1.5)))
                                width=(format!("{:.1}", width * 0.8)) height=(format!("{:.1}", (*count as f64 * scale).max(1.5))) {
                                title { (at(*start)) ", " (SERIES[series]) ": " (count) }
                            }
                        }
                    }
                    text x=(LEFT) y="200" { (at(first)) }
                    text x=(LEFT + WIDTH) y="200" text-anchor="end" { (at(first + length * step)) }
                }
                figcaption { "Calls in each " (unit) ": " @for (series, name) in SERIES.iter().enumerate() { span class={ "key series" (series) } {} (name) " " } }
            }
        }
    }

    fn bar(&mut self, second: u64) -> &mut Counts {
        let (step, _) = STEPS[self.step];
        self.bars.entry(second / step * step).or_default()
    }

    fn length(&self) -> u64 {
        let (step, _) = STEPS[self.step];
        self.bars
            .keys()
            .next()
            .zip(self.bars.keys().next_back())
            .map_or(0, |(first, last)| (last - first) / step + 1)
    }
}
