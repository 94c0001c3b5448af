//! A program that shares its queues with Redis clients.
//!
//! Run `cargo run --example embedded_server`, and then in another terminal:
//!
//! ```sh
//! redis-cli -p 7379 RPUSH jobs resize:img-881
//! redis-cli -p 7379 BLPOP results 5
//! redis-cli -p 7379 RPUSH jobs stop
//! ```

use std::time::Duration;

use hotkv_core::Db;
use hotkv_server::Server;

/// It stops by itself if no job comes for this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:7379".into());
    let db = Db::in_memory();
    let server = Server::bind(db.clone(), &address)?;
    println!("listening on {address}; push onto \"jobs\", and \"stop\" to stop");

    while let Some(job) = db.blpop(["jobs"], PATIENCE).wait()?
        && job.value != "stop"
    {
        let result = format!("done: {}", job.value.escape_ascii());
        println!("{result}");
        db.rpush("results", [result])?;
    }
    server.shutdown();
    Ok(())
}
