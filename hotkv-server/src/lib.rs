//! Serves a hotkv database to Redis clients.
