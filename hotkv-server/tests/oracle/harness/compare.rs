//! One run against both servers.

use super::server::{Connection, Server};
use super::{Command, Generator, Reply, Step, command};

/// The databases that generators may use.
const DATABASES: [u8; 2] = [0, 1];

pub struct Difference {
    pub command: Command,
    pub redis: Reply,
    pub hotkv: Reply,
}

pub struct Pair<'a> {
    pub redis: Server,
    pub hotkv: Server,
    pub generators: &'a [Generator],
}

impl Pair<'_> {
    /// Runs the steps on empty servers, then compares all their data.
    pub fn run(&self, protocol: u8, steps: &[Step]) -> Result<(), Difference> {
        let mut session = Session {
            redis: self.redis.connect(protocol),
            hotkv: self.hotkv.connect(protocol),
            generators: self.generators,
        };
        session.compare(&[command!["FLUSHALL"]])?;
        session.compare(&steps.concat())?;
        DATABASES.into_iter().try_for_each(|database| session.compare_database(database))
    }
}

struct Session<'a> {
    redis: Connection,
    hotkv: Connection,
    generators: &'a [Generator],
}

impl Session<'_> {
    fn compare_database(&mut self, database: u8) -> Result<(), Difference> {
        let mut replies = self.compare(&[command!["SELECT", database], command!["KEYS", "*"]])?;
        let keys: Vec<_> = replies[1].items().iter().map(Reply::text).collect();
        let types = self.compare(&Vec::from_iter(keys.iter().map(|key| command!["TYPE", key])))?;
        let mut reads = Vec::new();
        for (key, key_type) in keys.into_iter().zip(types) {
            reads.push(command!["PEXPIRETIME", key]);
            for generator in self.generators {
                if generator.key_type.is_some_and(|name| name.as_bytes() == key_type.text()) {
                    reads.extend((generator.read_back)(key));
                }
            }
        }
        self.compare(&reads).map(drop)
    }

    /// The replies, if both servers gave the same.
    fn compare(&mut self, commands: &[Command]) -> Result<Vec<Reply>, Difference> {
        let mut expected = self.redis.pipeline(commands);
        let mut actual = self.hotkv.pipeline(commands);
        for (server, replies) in [("Redis", &expected), ("hotkv", &actual)] {
            // Shrinking would need a restart or a timeout for every attempt.
            if let Some(at) = replies.iter().position(|reply| matches!(reply, Reply::Missing(_))) {
                let unanswered: String =
                    commands[at..].iter().map(|it| format!("\n{it}")).collect();
                panic!("{server} gave {}, to these commands:{unanswered:.2000}", replies[at]);
            }
        }
        self.normalize(commands, &mut expected);
        self.normalize(commands, &mut actual);
        match (0..commands.len()).find(|&at| expected[at] != actual[at]) {
            None => Ok(expected),
            Some(at) => Err(Difference {
                command: commands[at].clone(),
                redis: expected.swap_remove(at),
                hotkv: actual.swap_remove(at),
            }),
        }
    }

    fn normalize(&self, commands: &[Command], replies: &mut [Reply]) {
        let mut queued = Vec::new();
        for (command, reply) in commands.iter().zip(replies) {
            match command.name().as_str() {
                "MULTI" => queued.clear(),
                "EXEC" => self.normalize(&queued, reply.items()),
                _ if *reply == Reply::Line(b'+', b"QUEUED".to_vec()) => {
                    queued.push(command.clone());
                }
                _ if reply.is_error() => {}
                _ => self.generators.iter().for_each(|it| (it.normalize)(command, reply)),
            }
        }
    }
}
