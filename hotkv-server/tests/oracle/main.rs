//! Sends the same random commands to hotkv and a real Redis, and compares the replies.
//!
//! `.ci/oracle` installs Redis and runs this target; plain `cargo test` leaves it out.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `REDIS_7_2`, `REDIS_8_8` | The paths of the `redis-server` programs |
//! | `ORACLE_SEED` | The first seed; 0 by default |
//! | `ORACLE_RUNS` | How many seeds to try in each protocol; 300 by default |
//! | `ORACLE_ONLY` | The generators to use, such as `list,keys`; all by default |

mod generators;
mod harness;

#[test]
fn replies_and_data_match_redis_7_2() {
    harness::compare_with("REDIS_7_2", generators::REDIS_7_2);
}

#[test]
fn later_additions_match_redis_8_8() {
    harness::compare_with("REDIS_8_8", generators::REDIS_8_8);
}
