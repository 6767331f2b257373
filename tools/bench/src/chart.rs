//! Calls a second, as bars in SVG.
//!
//! It brings its own background, since GitHub's theme need not be the one that the browser tells an image of.

use crate::report::{Figure, number};

const WIDTH: f64 = 760.0;
const BARS_START: f64 = 250.0;
const LONGEST_BAR: f64 = 430.0;
const FIRST_ROW: usize = 52;
const ROW_HEIGHT: usize = 32;

const STYLE: &str = "text{font:14px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}\
.page{fill:#fff}.ours{fill:#0969da}.peer{fill:#8c959f}line{stroke:#1f2328}\
@media(prefers-color-scheme:dark){text{fill:#f0f6fc}.page{fill:#0d1117}.ours{fill:#4493f8}line{stroke:#f0f6fc}}";

pub fn draw(rates: &[&Figure]) -> String {
    let scale = LONGEST_BAR / rates.iter().map(|rate| rate.max).fold(1.0, f64::max);
    let height = FIRST_ROW + rates.len() * ROW_HEIGHT + 4;
    let bars: String = rates
        .iter()
        .enumerate()
        .map(|(row, rate)| bar(rate, FIRST_ROW + row * ROW_HEIGHT, scale))
        .collect();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>MCP calls a second</title>
<style>{STYLE}</style>
<rect class="page" width="100%" height="100%" rx="6"/>
<text class="title" x="16" y="30">MCP calls a second: the median, with a line from the slowest round to the fastest</text>
{bars}</svg>
"#
    )
}

fn bar(rate: &Figure, top: usize, scale: f64) -> String {
    let name = &rate.name;
    let value = number(rate.median);
    let width = rate.median * scale;
    let class = if name.starts_with("Tenzro") {
        "ours"
    } else {
        "peer"
    };
    let [min, max] = [rate.min, rate.max].map(|value| BARS_START + value * scale);
    let name_end = BARS_START - 10.0;
    let value_start = max + 8.0;
    let middle = top + 10;
    let baseline = top + 15;
    format!(
        r#"<text x="{name_end}" y="{baseline}" text-anchor="end">{name}</text>
<rect class="{class}" x="{BARS_START}" y="{top}" width="{width:.1}" height="20"/>
<line x1="{min:.1}" x2="{max:.1}" y1="{middle}" y2="{middle}"/>
<text x="{value_start:.1}" y="{baseline}">{value}</text>
"#
    )
}
