//! What a row of the comparison measures, and what hotkv has to reach in it.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::contender::Contender;
use crate::options::Options;
use crate::stats::median;

/// The rows of one table.
pub struct Section {
    pub name: &'static str,
    pub title: &'static str,
    pub rows: &'static [Row],
}

pub struct Row {
    pub name: &'static str,
    pub workload: &'static str,
    pub contenders: &'static [Contender],
    pub metrics: &'static [Metric],
    /// One run on one contender, giving a figure for each metric.
    pub measure: fn(Contender, &Options) -> Result<Vec<f64>>,
    /// What the `compare` script must provide besides the contenders.
    pub needs: &'static [&'static str],
}

pub struct Metric {
    pub label: &'static str,
    pub better: Better,
    pub targets: &'static [Target],
}

impl Metric {
    /// A metric in which more is better.
    pub const fn rate(label: &'static str, targets: &'static [Target]) -> Self {
        Self { label, better: Better::Higher, targets }
    }

    /// A metric in which less is better.
    pub const fn cost(label: &'static str, targets: &'static [Target]) -> Self {
        Self { label, better: Better::Lower, targets }
    }
}

#[derive(Clone, Copy)]
pub enum Better {
    Higher,
    Lower,
}

impl Better {
    /// How many times better `ours` is than `theirs`.
    pub fn ratio(self, ours: f64, theirs: f64) -> f64 {
        match self {
            Self::Higher => ours / theirs,
            Self::Lower => theirs / ours,
        }
    }
}

pub enum Target {
    /// This many times better than the best of some peers.
    Times(f64, Peers),
    /// This many times better than hotkv's own figure for the row's last metric.
    TimesOwn(f64, &'static str),
    /// Below this figure, whatever the peers do.
    Under(f64),
}

pub struct Peers {
    pub title: &'static str,
    pub members: &'static [Contender],
}

pub const KEVY: Peers = Peers { title: "kevy", members: &[Contender::Kevy] };
pub const SQLITE: Peers = Peers { title: "SQLite", members: &[Contender::Sqlite] };
pub const REDIS: Peers =
    Peers { title: "Redis", members: &[Contender::Redis72, Contender::Redis88] };
pub const REDIS_AND_VALKEY: Peers = Peers {
    title: "Redis and Valkey",
    members: &[Contender::Redis72, Contender::Redis88, Contender::Valkey],
};

/// The runs of one row. A contender that failed has none.
#[derive(Default)]
pub struct Figures {
    runs: BTreeMap<Contender, Vec<Vec<f64>>>,
}

impl Figures {
    pub fn add(&mut self, contender: Contender, run: Vec<f64>) {
        self.runs.entry(contender).or_default().push(run);
    }

    pub fn fail(&mut self, contender: Contender) {
        self.runs.insert(contender, Vec::new());
    }

    pub fn contenders(&self) -> impl Iterator<Item = Contender> {
        self.runs.keys().copied()
    }

    pub fn has_failed(&self, contender: Contender) -> bool {
        self.runs.get(&contender).is_some_and(Vec::is_empty)
    }

    pub fn has_failures(&self) -> bool {
        self.runs.values().any(Vec::is_empty)
    }

    pub fn median(&self, contender: Contender, metric: usize) -> Option<f64> {
        let runs = self.runs.get(&contender).filter(|runs| !runs.is_empty())?;
        Some(median(runs.iter().map(|run| run[metric]).collect()))
    }
}
