//! Compaction and backups, and what INFO says of them.

use hotkv_core::LogStatus;

use super::info::Report;
use super::prelude::*;
use crate::backups;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "server", commands: &[
    Command::new("bgrewriteaof", 1, &[Admin, NoScript], Keys::NONE, bgrewriteaof, "Compacts the data folder in the background."),
    Command::new("bgsave", -1, &[Admin, NoScript], Keys::NONE, bgsave, "Writes a backup to backup-dir in the background."),
    Command::new("lastsave", 1, &[Stale], Keys::NONE, lastsave, "Returns the Unix time of the last backup."),
    Command::new("save", 1, &[Admin, NoScript, NoMulti], Keys::NONE, save, "Writes a backup to backup-dir, while other clients go on."),
]};

fn bgrewriteaof(cx: &mut Context, _: Args) -> Outcome {
    if !cx.store.start_compaction()? {
        return Err(Failure::new("Background append only file rewriting already in progress"));
    }
    cx.out.status("Background append only file rewriting started");
    Ok(())
}

/// SCHEDULE asks Redis to wait for a compaction to end. Here the two can run together.
fn bgsave(cx: &mut Context, mut args: Args) -> Outcome {
    args.keyword("schedule");
    args.finish()?;
    backups::start(cx.server).ok_or_else(already_saving)?;
    cx.out.status("Background saving started");
    Ok(())
}

fn save(cx: &mut Context, _: Args) -> Outcome {
    let backup = backups::start(cx.server).ok_or_else(already_saving)?;
    let finished = async {
        let outcome = backup.await.map_err(|error| Failure::new(error.to_string()))?;
        outcome.map_err(Failure::from)
    };
    cx.defer(None, Box::pin(finished), |out, ()| out.ok());
    Ok(())
}

fn already_saving() -> Failure {
    Failure::new("Background save already in progress")
}

fn lastsave(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(cx.server.backups.status().last_success)
}

pub(super) fn info(cx: &Context, report: &mut Report) {
    let verdict = |has_failed| if has_failed { "err" } else { "ok" };
    let (backups, log) = (cx.server.backups.status(), cx.store.log_status());
    let log_says = |question: fn(&LogStatus) -> bool| log.as_ref().is_some_and(question);
    // The server listens only once its data is loaded.
    report.field("loading", 0);
    report.field("rdb_bgsave_in_progress", u8::from(backups.is_running));
    report.field("rdb_last_save_time", backups.last_success);
    report.field("rdb_last_bgsave_status", verdict(backups.has_failed));
    report.field("rdb_saves", backups.completed);
    report.field("aof_enabled", u8::from(log.is_some()));
    report.field("aof_rewrite_in_progress", u8::from(log_says(|log| log.is_compacting)));
    report.field("aof_rewrite_scheduled", 0);
    report
        .field("aof_last_bgrewrite_status", verdict(log_says(|it| it.compaction_error.is_some())));
    report.field("aof_last_write_status", verdict(log_says(|log| log.failure.is_some())));
    if let Some(log) = log {
        report.field("aof_rewrites", log.compactions);
        report.field("aof_current_size", log.disk_bytes);
        report.field("aof_base_size", log.snapshot_bytes);
        report.field("aof_buffer_length", log.unwritten_bytes);
        report.field("aof_unsynced_bytes", log.unsynced_bytes);
    }
}
