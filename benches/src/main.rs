//! Runs the same workloads on hotkv and its peers, in turns, and prints the ratios as Markdown.

mod chart;
mod contender;
mod embedded;
mod jobs;
mod options;
mod report;
mod row;
mod served;
mod stats;
mod sweep;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::contender::Contender;
use crate::options::Options;
use crate::row::{Figures, Row, Section};

const SECTIONS: &[Section] = &[
    embedded::SECTION,
    served::throughput::SECTION,
    served::waiting::SECTION,
    served::durability::SECTION,
    served::replication::SECTION,
    served::cluster::SECTION,
    served::memory::SECTION,
    served::production::SECTION,
    embedded::contention::SECTION,
    served::bullmq::SECTION,
];

/// A measurement that has tables of its own, and runs only when it is named.
struct Study {
    name: &'static str,
    servers: &'static [Contender],
    /// What else the `compare` script has to build.
    needs: fn(&Options) -> &'static [&'static str],
    /// Tells whether hotkv passed.
    run: fn(&Options) -> Result<bool>,
}

const STUDIES: &[Study] = &[
    Study { name: "soak", servers: &[Contender::Hotkv], needs: |_| &[], run: served::soak::run },
    Study { name: "sweep", servers: served::WITHOUT_KEVY, needs: sweep::needs, run: sweep::run },
];

fn main() -> Result<ExitCode> {
    let options = Options::from_args()?;
    let is_named = |study: &&Study| options.rows.first().is_some_and(|name| name == study.name);
    if let Some(study) = STUDIES.iter().find(is_named).filter(|_| !options.help) {
        if options.list_needs {
            let servers = missing(options.among(study.servers), &options);
            servers
                .chain((study.needs)(&options).iter().copied())
                .for_each(|name| println!("{name}"));
        } else if !(study.run)(&options)? {
            return Ok(ExitCode::FAILURE);
        }
        return Ok(ExitCode::SUCCESS);
    }
    let picked = pick_rows(&options)?;
    if options.list_needs {
        print_needs(&picked, &options);
        return Ok(ExitCode::SUCCESS);
    }
    if options.help {
        print_help();
        return Ok(ExitCode::SUCCESS);
    }

    let (mut status, mut bars) = (ExitCode::SUCCESS, Vec::new());
    for (section, rows) in picked {
        let results: Vec<_> =
            rows.into_iter().map(|row| (row, take_turns(row, &options))).collect();
        println!("{}", report::table(section.title, &results));
        if results.iter().any(|(_, figures)| figures.has_failures()) {
            status = ExitCode::FAILURE;
        }
        bars.extend(results.iter().flat_map(|(row, figures)| chart::bars(row, figures)));
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::svg(&bars))?;
    }
    Ok(status)
}

type Picked = Vec<(&'static Section, Vec<&'static Row>)>;

fn pick_rows(options: &Options) -> Result<Picked> {
    for name in &options.rows {
        let known = |section: &Section| {
            section.name == name || section.rows.iter().any(|row| row.name == name)
        };
        ensure!(SECTIONS.iter().any(known), "there is no row called {name:?}; --help lists them");
    }
    let named = |name: &str| options.rows.is_empty() || options.rows.iter().any(|row| row == name);
    let rows_of = |section: &'static Section| {
        let wanted = |row: &&Row| {
            (named(section.name) || named(row.name)) && !options.contenders_of(row).is_empty()
        };
        (section, section.rows.iter().filter(wanted).collect::<Vec<_>>())
    };
    Ok(SECTIONS.iter().map(rows_of).filter(|(_, rows)| !rows.is_empty()).collect())
}

/// Gives every contender one run a round, so that the machine's drift falls on all alike.
fn take_turns(row: &Row, options: &Options) -> Figures {
    eprintln!("measuring {}", row.name);
    let mut contenders = options.contenders_of(row);
    let mut figures = Figures::default();
    for _ in 0..options.rounds {
        contenders.retain(|&contender| match (row.measure)(contender, options) {
            Ok(run) => {
                figures.add(contender, run);
                true
            }
            Err(error) => {
                eprintln!("{} failed on {}: {error:#}", row.name, contender.title());
                figures.fail(contender);
                false
            }
        });
    }
    figures
}

/// Names the programs that the `compare` script has to build or install for these rows.
fn print_needs(picked: &Picked, options: &Options) {
    let mut needs = BTreeSet::new();
    for (section, rows) in picked.iter().filter(|_| !options.help) {
        needs.extend(rows.iter().flat_map(|row| row.needs).copied());
        if section.name != embedded::SECTION.name {
            let servers = rows.iter().flat_map(|row| options.contenders_of(row));
            needs.extend(missing(servers.collect(), options));
        }
    }
    needs.iter().for_each(|program| println!("{program}"));
}

/// The names of those servers whose paths the user has not given.
fn missing(servers: Vec<Contender>, options: &Options) -> impl Iterator<Item = &'static str> {
    let is_missing = |&server: &Contender| options.given_program(server).is_none();
    servers.into_iter().filter(is_missing).map(Contender::name)
}

fn print_help() {
    println!("{}", options::USAGE);
    for section in SECTIONS {
        println!("{:<21} {}", section.name, section.title);
        section.rows.iter().for_each(|row| println!("  {:<19} {}", row.name, row.workload));
    }
    sweep::print_help();
}
