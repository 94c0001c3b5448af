//! The in-process rows.

mod c_abi;
pub mod contention;
mod stores;
mod workloads;

use anyhow::{Result, bail};
use hotkv_core::{Db, SyncMode};

use crate::contender::Contender::{self, Crossbeam, Hotkv, Kevy, Sqlite};
use crate::options::{Options, scratch_folder};
use crate::row::{KEVY, Metric, Row, SQLITE, Section, Target};

const PER_JOB: &str = "ns a job";
/// "Within 25%" of the blocking form's time.
const AWAITED: &[Metric] = &[
    Metric::cost("ns a job, `.await`", &[Target::TimesOwn(0.8, "`.wait()`")]),
    Metric::cost("ns a job, `.wait()`", &[]),
];
const FROM_C: &[Metric] = &[
    Metric::cost("ns a job, from C", &[Target::TimesOwn(0.8, "`.wait()`")]),
    Metric::cost("ns a job, `.wait()`", &[]),
];

/// Runs a workload on a contender's in-memory lists. A macro, so that no call is dynamic.
macro_rules! on_lists {
    ($workload:path) => {
        |contender, options| {
            let nanos = match contender {
                Hotkv => $workload(&Db::in_memory(), options),
                #[cfg(feature = "kevy")]
                Kevy => $workload(&stores::kevy::open()?, options),
                Crossbeam => $workload(&stores::Channels::new(), options),
                _ => not_built(contender),
            };
            Ok(vec![nanos?])
        }
    };
}

pub const SECTION: Section = Section {
    name: "embedded",
    title: "In process",
    rows: &[
        Row {
            name: "queue",
            workload: "`rpush` + `blpop`, one thread, 1,000 queued",
            contenders: &[Hotkv, Kevy, Crossbeam],
            metrics: &[Metric::cost(PER_JOB, &[Target::Times(4.0, KEVY)])],
            measure: on_lists!(workloads::queue),
            needs: &[],
        },
        Row {
            name: "handoff",
            workload: "one producer thread, one consumer thread",
            contenders: &[Hotkv, Kevy, Crossbeam],
            metrics: &[Metric::cost(PER_JOB, &[Target::Times(2.5, KEVY)])],
            measure: on_lists!(workloads::handoff),
            needs: &[],
        },
        Row {
            name: "round-trip",
            workload: "there and back between two waiting threads",
            contenders: &[Hotkv, Kevy, Crossbeam],
            metrics: &[Metric::cost("ns a round trip", &[Target::Times(5.0, KEVY)])],
            measure: on_lists!(workloads::round_trip),
            needs: &[],
        },
        Row {
            name: "ranked",
            workload: "`zadd` + `bzpopmin`, one thread, 20,000 members",
            contenders: &[Hotkv, Kevy],
            metrics: &[Metric::cost(PER_JOB, &[Target::Times(3.0, KEVY)])],
            measure: |contender, options| {
                let nanos = match contender {
                    Hotkv => workloads::ranked(&Db::in_memory(), options),
                    #[cfg(feature = "kevy")]
                    Kevy => workloads::ranked(&stores::kevy::open()?, options),
                    _ => not_built(contender),
                };
                Ok(vec![nanos?])
            },
            needs: &[],
        },
        Row {
            name: "bystanders",
            workload: "`queue` with 100,000 waiters on other keys",
            contenders: &[Hotkv],
            metrics: &[
                Metric::cost("ns a job, with waiters", &[Target::TimesOwn(0.91, "none")]),
                Metric::cost("ns a job, with none", &[]),
            ],
            measure: |_, options| {
                let alone = workloads::queue(&Db::in_memory(), options)?;
                Ok(vec![workloads::queue_among_waiters(options)?, alone])
            },
            needs: &[],
        },
        Row {
            name: "two-threads",
            workload: "`queue` on two threads, with separate keys",
            contenders: &[Hotkv],
            metrics: &[
                Metric::cost("ns a job, two threads", &[Target::TimesOwn(1.7, "one thread")]),
                Metric::cost("ns a job, one thread", &[]),
            ],
            measure: |_, options| {
                let one = workloads::queue(&Db::in_memory(), options)?;
                Ok(vec![workloads::two_queues(&Db::in_memory(), options)?, one])
            },
            needs: &[],
        },
        Row {
            name: "queue-await",
            workload: "`queue` in an async task",
            contenders: &[Hotkv],
            metrics: AWAITED,
            measure: |_, options| {
                let blocking = workloads::queue(&Db::in_memory(), options)?;
                Ok(vec![workloads::queue_awaited(options)?, blocking])
            },
            needs: &[],
        },
        Row {
            name: "ranked-await",
            workload: "`ranked` in an async task",
            contenders: &[Hotkv],
            metrics: AWAITED,
            measure: |_, options| {
                let blocking = workloads::ranked(&Db::in_memory(), options)?;
                Ok(vec![workloads::ranked_awaited(options)?, blocking])
            },
            needs: &[],
        },
        Row {
            name: "queue-c",
            workload: "`queue` in a C program, through the shared library",
            contenders: &[Hotkv],
            metrics: FROM_C,
            measure: |_, options| {
                let blocking = workloads::queue(&Db::in_memory(), options)?;
                Ok(vec![c_abi::measure("queue", options)?, blocking])
            },
            needs: &["c-abi"],
        },
        Row {
            name: "ranked-c",
            workload: "`ranked` in a C program, through the shared library",
            contenders: &[Hotkv],
            metrics: FROM_C,
            measure: |_, options| {
                let blocking = workloads::ranked(&Db::in_memory(), options)?;
                Ok(vec![c_abi::measure("ranked", options)?, blocking])
            },
            needs: &["c-abi"],
        },
        Row {
            name: "everysec",
            workload: "`queue` on disk: `everysec`, and SQLite with WAL and `synchronous=NORMAL`",
            contenders: &[Hotkv, Sqlite],
            metrics: &[Metric::cost(PER_JOB, &[Target::Times(5.0, SQLITE)])],
            measure: queue_on_disk,
            needs: &[],
        },
    ],
};

fn queue_on_disk(contender: Contender, options: &Options) -> Result<Vec<f64>> {
    let folder = scratch_folder()?;
    let nanos = match contender {
        Hotkv => {
            let db = Db::builder().sync_mode(SyncMode::EverySecond).open(&folder)?;
            workloads::queue(&db, options)
        }
        #[cfg(feature = "sqlite")]
        Sqlite => workloads::queue(&stores::sqlite::open(folder.path())?, options),
        _ => not_built(contender),
    };
    Ok(vec![nanos?])
}

fn not_built(contender: Contender) -> Result<f64> {
    bail!("this build lacks the cargo feature {:?}", contender.name())
}
