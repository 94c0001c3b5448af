//! Times every data command, in several shapes of data, and lists where hotkv does worst.

mod c_abi;
mod calls;
mod commands;
mod embedded;
mod served;
mod step;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hotkv_core::Unsynced;
use redis_protocol::resp2::types::OwnedFrame as Frame;

use self::c_abi::CAbi;
use self::commands::{FAMILIES, Family, LINEAR};
use self::embedded::Embedded;
use self::served::Subject;
use crate::contender::Contender::Hotkv;
use crate::options::Options;
use crate::report::{markdown, rounded};
use crate::row::Figures;
use crate::served::WITHOUT_KEVY;
use crate::served::client::items;
use crate::served::process::{Server, Storage};
use crate::stats::quantiles;

/// How many lines the tables of the worst cells have.
const WORST: usize = 20;
/// A cell lasts this part of a row's timed run.
const CELLS_A_RUN: u32 = 75;
/// Larger collections take minutes to fill, so they are swept only when named, and not whole.
const HUGE: usize = 1_000_000;

/// Each shape differs from the first in one way. Families for which it has no items are left out.
struct Shape {
    name: &'static str,
    value_bytes: usize,
    elements: usize,
    keys: usize,
    protocol: usize,
    storage: Storage,
}

const SMALL: Shape = Shape {
    name: "small",
    value_bytes: 8,
    elements: 10,
    keys: 1,
    protocol: 2,
    storage: Storage::Memory,
};

const SHAPES: &[Shape] = &[
    SMALL,
    Shape { name: "resp3", protocol: 3, ..SMALL },
    Shape { name: "durable", storage: Storage::Log("everysec"), ..SMALL },
    Shape { name: "1kb", value_bytes: 1 << 10, ..SMALL },
    Shape { name: "1mb", value_bytes: 1 << 20, ..SMALL },
    Shape { name: "10k", elements: 10_000, keys: 0, ..SMALL },
    Shape { name: "10m", elements: 10_000_000, keys: 0, ..SMALL },
    Shape { name: "1m-keys", elements: 0, keys: 1_000_000, ..SMALL },
];

impl Shape {
    fn count(&self, family: &Family) -> usize {
        if family.is_keyspace { self.keys } else { self.elements }
    }
}

/// The nanoseconds of one step in one shape.
struct Cell {
    shape: &'static Shape,
    step: &'static str,
    is_linear: bool,
    figures: Figures,
    in_rust: Option<f64>,
    in_c: Option<f64>,
}

impl Cell {
    fn ours(&self) -> Option<f64> {
        self.figures.median(Hotkv, 0)
    }

    fn best_peer(&self) -> Option<f64> {
        let peers = self.figures.contenders().filter(|&contender| contender != Hotkv);
        peers.filter_map(|peer| self.figures.median(peer, 0)).min_by(f64::total_cmp)
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.best_peer()? / self.ours()?)
    }

    fn ratio_in_rust(&self) -> Option<f64> {
        Some(self.best_peer()? / self.in_rust?)
    }

    fn ratio_in_c(&self) -> Option<f64> {
        Some(self.best_peer()? / self.in_c?)
    }

    fn line(&self, last: Option<f64>) -> Vec<String> {
        let figures = [self.in_rust, self.in_c, self.ours(), self.best_peer(), last]
            .map(|it| it.map(rounded));
        let labels = [format!("`{}`", self.step), self.shape.name.to_owned()];
        labels.into_iter().chain(figures.map(Option::unwrap_or_default)).collect()
    }
}

pub fn print_help() {
    let shapes: Vec<_> = SHAPES.iter().map(|shape| shape.name).collect();
    let families: Vec<_> = FAMILIES.iter().map(|family| family.name).collect();
    println!("\nShapes of the sweep: {} (10m runs only when named)", shapes.join(", "));
    println!("Families: {}. Commands are named in capitals.", families.join(", "));
    println!("With --short, the sweep leaves out the C ABI.");
}

/// What has to be built besides the servers. A short sweep does without the C ABI.
pub fn needs(options: &Options) -> &'static [&'static str] {
    if options.short { &[] } else { &["c-abi"] }
}

/// Prints each cell to standard error and then the tables, and tells whether hotkv always led.
pub fn run(options: &Options) -> Result<bool> {
    check_coverage(options)?;
    let mut filters: Vec<_> = options.rows[1..].iter().map(String::as_str).collect();
    let mut take = |is_one: &dyn Fn(&str) -> bool| -> Vec<_> {
        filters.extract_if(.., |name| is_one(name)).collect()
    };
    let shapes = take(&|name| SHAPES.iter().any(|shape| shape.name == name));
    let families = take(&|name| FAMILIES.iter().any(|family| family.name == name));
    let commands = take(&|name| swept_commands().contains(name));
    ensure!(filters.is_empty(), "the sweep has no {filters:?}; --help lists what it has");

    let mut cells = Vec::new();
    let is_usual = |shape: &Shape| shapes.is_empty() && shape.elements < HUGE;
    for shape in SHAPES.iter().filter(|shape| is_usual(shape) || shapes.contains(&shape.name)) {
        for family in
            FAMILIES.iter().filter(|it| families.is_empty() || families.contains(&it.name))
        {
            let is_chosen = |&(step, is_linear): &(&str, bool)| {
                (commands.is_empty() || names_in(step).any(|name| commands.contains(&name)))
                    && !(is_linear && shape.elements >= HUGE)
            };
            let steps: Vec<_> = steps_of(family).filter(is_chosen).collect();
            let has_size = !family.count.is_empty() || shape.elements == SMALL.elements;
            if shape.count(family) > 0 && has_size && !steps.is_empty() {
                cells.extend(measure(shape, family, &steps, options)?);
            }
        }
    }
    print_tables(&cells);
    Ok(cells.iter().filter_map(Cell::ratio).all(|ratio| ratio >= 1.0))
}

/// Each step, and whether it is linear.
fn steps_of(family: &Family) -> impl Iterator<Item = (&'static str, bool)> {
    let lines = family.steps.lines().map(str::trim);
    lines.map(|line| line.strip_prefix(LINEAR).map_or((line, false), |step| (step, true)))
}

fn names_in(step: &str) -> impl Iterator<Item = &str> {
    step::parse(step).into_iter().map(|command| command[0])
}

fn swept_commands() -> BTreeSet<&'static str> {
    FAMILIES.iter().flat_map(steps_of).flat_map(|(step, _)| names_in(step)).collect()
}

/// Fails if hotkv has a command that reads or writes data and is in no step.
fn check_coverage(options: &Options) -> Result<()> {
    let reply = Server::start(Hotkv, Storage::Memory, options)?.connect()?.call(&[b"COMMAND"])?;
    let marks_data = |flag: &Frame| matches!(flag, Frame::SimpleString(flag) if flag == b"write" || flag == b"readonly");
    let mut missed = BTreeSet::new();
    for command in items(&reply) {
        if let [Frame::BulkString(name), _, flags, ..] = items(command)
            && items(flags).iter().any(marks_data)
        {
            missed.insert(String::from_utf8_lossy(name).to_uppercase());
        }
    }
    ensure!(missed.contains("RPUSH"), "COMMAND marks no data commands");
    let swept = swept_commands();
    missed.retain(|name| !swept.contains(name.as_str()));
    ensure!(missed.is_empty(), "the sweep has no step for {missed:?}");
    Ok(())
}

fn measure(
    shape: &'static Shape,
    family: &Family,
    steps: &[(&'static str, bool)],
    options: &Options,
) -> Result<Vec<Cell>> {
    let start = |contender| Subject::filled(contender, shape, family, options);
    let mut subjects: Vec<_> =
        options.among(WITHOUT_KEVY).into_iter().map(start).collect::<Result<_>>()?;
    let (mut rust, mut c) = (None, None);
    if shape.protocol == SMALL.protocol {
        rust = Embedded::<Unsynced>::filled(shape, family)?;
        if !needs(options).is_empty() {
            c = Embedded::<CAbi>::filled(shape, family)?;
        }
    }
    let least = options.duration / CELLS_A_RUN;
    let mut cells = Vec::new();
    for &(step, is_linear) in steps {
        let mut able = Vec::new();
        for subject in &mut subjects {
            if subject.supports(step)? {
                able.push(subject);
            }
        }
        let mut figures = Figures::default();
        for _ in 0..options.rounds {
            for subject in &mut able {
                let nanos = subject.time(step, least)?;
                figures.add(subject.contender, vec![nanos]);
            }
        }
        let in_rust = rust.as_mut().map_or(Ok(None), |it| it.time(step, least))?;
        let in_c = c.as_mut().map_or(Ok(None), |it| it.time(step, least))?;
        let cell = Cell { shape, step, is_linear, figures, in_rust, in_c };
        eprintln!("{}", cell.line(cell.ratio()).join("\t"));
        cells.push(cell);
    }
    if !family.count.is_empty() && steps.len() == steps_of(family).count() {
        subjects.iter_mut().try_for_each(|subject| subject.check_count(family))?;
    }
    Ok(cells)
}

fn print_summary(title: &str, cells: &[Cell], ratio: fn(&Cell) -> Option<f64>) {
    let summary = SHAPES.iter().filter_map(|shape| {
        let cells = cells.iter().filter(|cell| cell.shape.name == shape.name);
        let ratios: Vec<_> = cells.filter_map(ratio).collect();
        let behind = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
        let mut line = vec![shape.name.to_owned(), ratios.len().to_string(), behind.to_string()];
        (!ratios.is_empty()).then(|| {
            line.extend(quantiles(ratios, [0.0, 0.5, 1.0]).map(rounded));
            line
        })
    });
    let titles = ["Shape", "Steps", "Slower", "Worst", "Median", "Best"];
    println!("### {title}: times as fast as the best peer\n\n{}", markdown(&titles, 1, summary));
}

fn print_tables(cells: &[Cell]) {
    print_summary("Server", cells, Cell::ratio);
    print_summary("Rust API", cells, Cell::ratio_in_rust);
    print_summary("C ABI", cells, Cell::ratio_in_c);
    print_worst("The worst ratios", "Ratio", cells, Cell::ratio, 1.0);
    print_worst("The worst ratios from C", "Ratio", cells, Cell::ratio_in_c, 1.0);

    let growth = |cell: &Cell| {
        let is_larger = cell.shape.elements > SMALL.elements || cell.shape.keys > SMALL.keys;
        let small = cells.iter().find(|it| it.step == cell.step && it.shape.name == SMALL.name)?;
        (is_larger && !cell.is_linear).then_some(cell.ours()? / small.ours()?)
    };
    print_worst(
        "The most growth, in steps that are not linear",
        "Times `small`",
        cells,
        growth,
        -1.0,
    );
}

/// Lists the steps for which `figure` times `sign` is lowest, each in its worst shape.
fn print_worst(
    title: &str,
    column: &str,
    cells: &[Cell],
    figure: impl Fn(&Cell) -> Option<f64>,
    sign: f64,
) {
    let mut ranked: Vec<_> = cells.iter().filter_map(|cell| Some((figure(cell)?, cell))).collect();
    ranked.sort_by(|a, b| (a.0 * sign).total_cmp(&(b.0 * sign)));
    let mut listed = BTreeSet::new();
    ranked.retain(|(_, cell)| listed.insert(cell.step));
    let lines = ranked.iter().take(WORST).map(|(figure, cell)| cell.line(Some(*figure)));
    let titles =
        ["Step", "Shape", "Rust API, ns", "C ABI, ns", "Server, ns", "Best peer, ns", column];
    println!("### {title}\n\n{}", markdown(&titles, 2, lines));
}
