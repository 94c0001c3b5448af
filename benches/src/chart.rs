//! hotkv's lead over the best peer in each row, as an SVG bar chart on a log scale.

use crate::report::{ratio, rounded};
use crate::row::{Figures, Row, Target};

const LEFT: f64 = 260.0;
const ROW_HEIGHT: usize = 20;
const PIXELS_A_DOUBLING: f64 = 90.0;
/// The ratios at the grid lines. A bar that would pass the outer ones stops there.
const GRID: [f64; 6] = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

pub struct Bar {
    label: String,
    ratio: f64,
    target: f64,
}

/// A bar for each target of the row's first metric that has a peer.
pub fn bars(row: &Row, figures: &Figures) -> Vec<Bar> {
    let bar = |target: &Target| {
        let Target::Times(times, peers) = target else { return None };
        let label = format!("{} / {}", row.name, peers.title);
        Some(Bar { label, ratio: ratio(target, row, 0, figures)?, target: *times })
    };
    row.metrics[0].targets.iter().filter_map(bar).collect()
}

fn x(ratio: f64) -> f64 {
    let doublings = (ratio.clamp(GRID[0], GRID[GRID.len() - 1]) / GRID[0]).log2();
    (LEFT + PIXELS_A_DOUBLING * doublings).round()
}

pub fn svg(bars: &[Bar]) -> String {
    let height = ROW_HEIGHT * (bars.len() + 3);
    let mut shapes = vec![
        r##"<rect width="100%" height="100%" fill="#fff"/>"##.to_owned(),
        r#"<text x="8" y="16">Times better than the peer. A black mark is the target.</text>"#
            .to_owned(),
    ];
    for ratio in GRID {
        let x = x(ratio);
        shapes.push(format!(r##"<path d="M{x} 40V{height}" stroke="#ddd"/>"##));
        shapes.push(format!(r#"<text x="{x}" y="35" text-anchor="middle">{ratio}×</text>"#));
    }
    for (index, Bar { label, ratio, target }) in bars.iter().enumerate() {
        let y = ROW_HEIGHT * (index + 2) + ROW_HEIGHT / 2;
        let colour = if ratio >= target { "#2a7ab0" } else { "#d9822b" };
        let (even, end, mark) = (x(1.0), x(*ratio), x(*target));
        shapes.extend([
            format!(r#"<text x="{}" y="{y}" dy="4" text-anchor="end">{label}</text>"#, LEFT - 8.0),
            format!(r#"<path d="M{even} {y}H{end}" stroke="{colour}" stroke-width="14"/>"#),
            format!(r##"<path d="M{mark} {}v18" stroke="#000" stroke-width="2"/>"##, y - 9),
            format!(
                r#"<text x="{}" y="{y}" dy="4">{}×</text>"#,
                end.max(mark) + 6.0,
                rounded(*ratio)
            ),
        ]);
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"780\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n{}\n</svg>\n",
        shapes.join("\n")
    )
}
