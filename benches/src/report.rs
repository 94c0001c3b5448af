//! Figures and verdicts as Markdown.

use std::collections::BTreeSet;

use crate::contender::Contender::{self, Hotkv};
use crate::row::{Figures, Row, Target};

pub fn table(title: &str, results: &[(&Row, Figures)]) -> String {
    let columns: BTreeSet<Contender> =
        results.iter().flat_map(|(_, figures)| figures.contenders()).collect();
    let titles: Vec<_> = columns.iter().map(|contender| contender.title()).collect();
    let mut table = format!(
        "### {title}\n\n| Workload | Measure | {} | Ratio | Target | Result |\n|---|---|{}--:|---|---|\n",
        titles.join(" | "),
        "--:|".repeat(columns.len()),
    );
    for (row, figures) in results {
        for (index, metric) in row.metrics.iter().enumerate() {
            let workload = format!("`{}`: {}", row.name, row.workload);
            let mut cells = vec![if index == 0 { workload } else { String::new() }];
            cells.push(metric.label.to_owned());
            cells.extend(columns.iter().map(|&contender| match figures.median(contender, index) {
                Some(figure) => rounded(figure),
                None if figures.has_failed(contender) => "failed".to_owned(),
                None => String::new(),
            }));
            cells.extend(verdict_cells(row, index, figures));
            table += &format!("| {} |\n", cells.join(" | "));
        }
    }
    table
}

/// The ratio, target and result cells of one metric.
fn verdict_cells(row: &Row, metric: usize, figures: &Figures) -> [String; 3] {
    let (mut ratios, mut targets, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for target in row.metrics[metric].targets {
        let (wanted, description) = match target {
            Target::Times(times, peers) => (*times, format!("{times}× {}", peers.title)),
            Target::TimesOwn(times, title) => (*times, format!("{times}× {title}")),
            Target::Under(limit) => (1.0, format!("under {limit}")),
        };
        let ratio = ratio(target, row, metric, figures);
        ratios.push(ratio.map_or("–".to_owned(), |ratio| format!("{}×", rounded(ratio))));
        targets.push(description);
        results.push(ratio.map_or("–", |ratio| verdict(ratio >= wanted)));
    }
    [ratios.join(", "), targets.join(", "), results.join(", ")]
}

/// How many times better hotkv is than the target's reference, unless a figure is missing.
pub fn ratio(target: &Target, row: &Row, metric: usize, figures: &Figures) -> Option<f64> {
    let ours = figures.median(Hotkv, metric)?;
    let against = |theirs| row.metrics[metric].better.ratio(ours, theirs);
    match target {
        Target::Times(_, peers) if peers.members.iter().any(|&peer| figures.has_failed(peer)) => {
            None
        }
        Target::Times(_, peers) => {
            let theirs = peers.members.iter().filter_map(|&peer| figures.median(peer, metric));
            theirs.map(against).min_by(f64::total_cmp)
        }
        Target::TimesOwn(..) => figures.median(Hotkv, row.metrics.len() - 1).map(against),
        Target::Under(limit) => Some(against(*limit)),
    }
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

/// A table in which all but the first `labels` columns hold figures.
pub fn markdown(
    titles: &[&str],
    labels: usize,
    lines: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rule = "---|".repeat(labels) + &"--:|".repeat(titles.len() - labels);
    let head = format!("| {} |\n|{rule}\n", titles.join(" | "));
    lines.into_iter().fold(head, |table, cells| table + &format!("| {} |\n", cells.join(" | ")))
}

/// At least three significant digits, with commas between thousands.
pub fn rounded(figure: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| figure.abs() < bound).count();
    let mut text = format!("{figure:.decimals$}");
    if figure >= 100.0 {
        for position in (1..text.len()).rev().skip(2).step_by(3) {
            text.insert(position, ',');
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::{Kevy, Redis72, Valkey};
    use crate::row::{KEVY, Metric, REDIS_AND_VALKEY};

    const ROW: Row = Row {
        name: "row",
        workload: "work",
        contenders: &[],
        metrics: &[Metric::cost(
            "ns",
            &[Target::Times(3.0, REDIS_AND_VALKEY), Target::Times(2.0, KEVY), Target::Under(500.0)],
        )],
        measure: |_, _| Ok(Vec::new()),
        needs: &[],
    };

    #[test]
    fn the_median_is_held_against_the_best_peer() {
        let mut figures = Figures::default();
        [900.0, 100.0, 50.0].into_iter().for_each(|run| figures.add(Hotkv, vec![run]));
        figures.add(Redis72, vec![1_234_567.0]);
        figures.add(Valkey, vec![250.0]);
        figures.fail(Kevy);
        assert_eq!(
            table("Title", &[(&ROW, figures)]).lines().last(),
            Some(
                "| `row`: work | ns | 100 | 1,234,567 | 250 | failed | 2.50×, –, 5.00× \
                 | 3× Redis and Valkey, 2× kevy, under 500 | **missed**, –, met |"
            )
        );
    }
}
