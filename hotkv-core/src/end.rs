use serde::{Deserialize, Serialize};

/// One end of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum End {
    /// The head, where `lpush` adds and `lpop` takes.
    Left,
    /// The tail, where `rpush` adds and `rpop` takes.
    Right,
}
