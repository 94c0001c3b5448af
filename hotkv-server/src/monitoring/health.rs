//! The checks for a supervisor and for a load balancer. Neither takes a lock of the engine.

use crate::server::Shared;

/// Fails only for what needs a restart or a person.
pub(super) fn check_alive(server: &Shared) -> Result<(), String> {
    match server.db.log_status().and_then(|log| log.failure) {
        Some(failure) => Err(format!("the log has failed: {failure}")),
        None => Ok(()),
    }
}

/// Also fails while clients had better go elsewhere.
pub(super) fn check_ready(server: &Shared) -> Result<(), String> {
    check_alive(server)?;
    #[cfg(feature = "cluster")]
    if crate::cluster::is_cut_off(server) {
        return Err("the node is out of touch with its cluster".into());
    }
    if is_held_by_script(server) {
        Err("a slow script is running".into())
    } else if server.replication.is_stale(&server.db.unsynced().as_any()) {
        Err("the link to the primary is down".into())
    } else {
        Ok(())
    }
}

pub(super) fn is_held_by_script(_server: &Shared) -> bool {
    #[cfg(feature = "scripting")]
    return _server.scripting.busy.check().is_err();
    #[cfg(not(feature = "scripting"))]
    false
}
