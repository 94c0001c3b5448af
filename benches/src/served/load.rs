//! The load generator: one thread, many connections, one write and usually one read a batch.
//!
//! It parses nothing. Each batch comes with the bytes that must answer it, so checking every reply
//! is a comparison of memory, and the generator stays cheaper than any server it drives.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use super::PATIENCE;
use super::client::{open_socket, put_array, put_bulk, put_header};
use crate::stats::micros;

/// In an expected reply, stands for any one byte.
pub const ANY_BYTE: u8 = b'?';

/// Commands that are sent together, and their replies.
#[derive(Clone, Default)]
pub struct Batch {
    requests: Vec<u8>,
    replies: Replies,
    commands: usize,
}

#[derive(Clone)]
enum Replies {
    Exactly(Vec<u8>),
    /// One integer a command, of any value.
    Integers,
}

impl Default for Replies {
    fn default() -> Self {
        Self::Exactly(Vec::new())
    }
}

/// What a command must answer.
pub enum Reply<'a> {
    Integer(usize),
    Bulk(&'a [u8]),
    Array(&'a [&'a [u8]]),
    /// The reply to a read of one stream entry.
    Entry {
        stream: &'a [u8],
        id: &'a [u8],
        fields: &'a [&'a [u8]],
    },
}

impl Batch {
    /// The same command several times, each answered by some integer.
    pub fn repeating(command: &[&[u8]], commands: usize) -> Self {
        let mut request = Vec::new();
        put_array(&mut request, command);
        Self { requests: request.repeat(commands), replies: Replies::Integers, commands }
    }

    pub fn add(&mut self, command: &[&[u8]], reply: Reply) {
        self.commands += 1;
        put_array(&mut self.requests, command);
        let Replies::Exactly(out) = &mut self.replies else { return };
        match reply {
            Reply::Integer(integer) => put_header(out, b':', integer),
            Reply::Bulk(bytes) => put_bulk(out, bytes),
            Reply::Array(items) => put_array(out, items),
            Reply::Entry { stream, id, fields } => {
                for name in [stream, id] {
                    out.extend_from_slice(b"*1\r\n*2\r\n");
                    put_bulk(out, name);
                }
                put_array(out, fields);
            }
        }
    }

    pub fn clear(&mut self) {
        self.commands = 0;
        self.requests.clear();
        if let Replies::Exactly(replies) = &mut self.replies {
            replies.clear();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.commands == 0
    }

    /// Whether `input` is the whole answer. It is an error if it cannot become that.
    fn is_answered_by(&self, input: &[u8]) -> Result<bool> {
        match &self.replies {
            Replies::Exactly(expected) => {
                let fits = |(&got, &wanted): (&u8, &u8)| (got == wanted) | (wanted == ANY_BYTE);
                let pairs = || input.iter().zip(expected);
                // A fold, unlike `all`, compiles to vector instructions.
                if input.len() > expected.len() || !pairs().fold(true, |ok, pair| ok & fits(pair)) {
                    let at = pairs().take_while(|&pair| fits(pair)).count();
                    bail!("expected {}, got {}", excerpt(&expected[at..]), excerpt(&input[at..]));
                }
                Ok(input.len() == expected.len())
            }
            Replies::Integers => {
                let is_integer = input.iter().all(|byte| b":0123456789\r\n".contains(byte));
                ensure!(is_integer, "expected integers, got {}", excerpt(input));
                Ok(input.iter().filter(|&&byte| byte == b'\n').count() == self.commands)
            }
        }
    }
}

fn excerpt(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes[..bytes.len().min(80)].escape_ascii())
}

/// What a run got done.
#[derive(Default)]
pub struct Tally {
    pub commands: usize,
    pub latencies_micros: Vec<f64>,
}

pub trait Load {
    /// Keeps the server busy for about this long, and returns with no work left in it.
    fn run(&mut self, duration: Duration) -> Result<Tally>;
}

struct Connection {
    socket: TcpStream,
    batch: Batch,
    sent: Instant,
    input: Box<[u8]>,
    received: usize,
}

impl Connection {
    /// A batch is far smaller than a socket's buffer, and only one is ever in flight.
    fn send(&mut self) -> Result<()> {
        self.sent = Instant::now();
        self.socket.write_all(&self.batch.requests).context("cannot send a batch")
    }

    /// Reads what has arrived, and tells whether that completes the batch.
    fn receive(&mut self) -> Result<bool> {
        match self.socket.read(&mut self.input[self.received..]) {
            Ok(0) => bail!("the server hung up"),
            Ok(length) => self.received += length,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        let answered = self.batch.is_answered_by(&self.input[..self.received])?;
        if answered {
            self.received = 0;
        }
        Ok(answered)
    }
}

struct Connections {
    all: Vec<Connection>,
    poll: Poll,
    events: Events,
    readable: VecDeque<usize>,
}

impl Connections {
    fn open(address: SocketAddr, batches: Vec<Batch>) -> Result<Self> {
        let poll = Poll::new()?;
        let mut all = Vec::new();
        for batch in batches {
            let socket = open_socket(address)?;
            socket.set_nonblocking(true)?;
            let mut socket = TcpStream::from_std(socket);
            poll.registry().register(&mut socket, Token(all.len()), Interest::READABLE)?;
            let input = vec![0; 16 * 1024].into();
            all.push(Connection { socket, batch, sent: Instant::now(), input, received: 0 });
        }
        Ok(Self { events: Events::with_capacity(all.len()), all, poll, readable: VecDeque::new() })
    }

    /// Waits until some connection has its whole answer, and returns its number.
    fn next_answered(&mut self) -> Result<usize> {
        loop {
            while let Some(number) = self.readable.pop_front() {
                if self.all[number].receive()? {
                    return Ok(number);
                }
            }
            match self.poll.poll(&mut self.events, Some(PATIENCE)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            ensure!(!self.events.is_empty(), "the server stopped answering");
            self.readable.extend(self.events.iter().map(|event| event.token().0));
        }
    }
}

/// Turns a connection's last batch, empty at first, into its next. It gets the connection's number.
type NextBatch = Box<dyn FnMut(usize, &mut Batch)>;

/// Connections that each send a batch as soon as their last is answered. Latency is a batch's.
pub struct Pipelines {
    connections: Connections,
    next_batch: NextBatch,
}

impl Pipelines {
    pub fn open(
        address: SocketAddr,
        count: usize,
        next_batch: impl FnMut(usize, &mut Batch) + 'static,
    ) -> Result<Self> {
        let connections = Connections::open(address, vec![Batch::default(); count])?;
        Ok(Self { connections, next_batch: Box::new(next_batch) })
    }

    fn send_next(&mut self, number: usize) -> Result<()> {
        let connection = &mut self.connections.all[number];
        (self.next_batch)(number, &mut connection.batch);
        connection.send()
    }
}

impl Load for Pipelines {
    fn run(&mut self, duration: Duration) -> Result<Tally> {
        let start = Instant::now();
        let mut tally = Tally::default();
        let mut in_flight = self.connections.all.len();
        (0..in_flight).try_for_each(|number| self.send_next(number))?;
        while in_flight > 0 {
            let number = self.connections.next_answered()?;
            let (connection, now) = (&self.connections.all[number], Instant::now());
            tally.commands += connection.batch.commands;
            tally.latencies_micros.push(micros(now - connection.sent));
            if now - start < duration {
                self.send_next(number)?;
            } else {
                in_flight -= 1;
            }
        }
        Ok(tally)
    }
}

/// Blocked workers, and one producer that pushes only as many jobs as there are idle workers.
/// Latency runs from sending a job to a worker's receiving it.
pub struct WorkerPool {
    /// The workers, and last the producer.
    connections: Connections,
}

impl WorkerPool {
    pub fn open(address: SocketAddr, workers: usize, pop: Batch, pushes: Batch) -> Result<Self> {
        let mut batches = vec![pop; workers];
        batches.push(pushes);
        let mut connections = Connections::open(address, batches)?;
        connections.all[..workers].iter_mut().try_for_each(Connection::send)?;
        Ok(Self { connections })
    }
}

impl Load for WorkerPool {
    fn run(&mut self, duration: Duration) -> Result<Tally> {
        let start = Instant::now();
        let mut tally = Tally::default();
        let workers = self.connections.all.len() - 1;
        let mut undelivered = VecDeque::new();
        let mut is_pushing = false;
        loop {
            let producer = &mut self.connections.all[workers];
            let jobs = producer.batch.commands;
            if !is_pushing && undelivered.len() + jobs <= workers && start.elapsed() < duration {
                producer.send()?;
                undelivered.resize(undelivered.len() + jobs, producer.sent);
                is_pushing = true;
            }
            if !is_pushing && undelivered.is_empty() {
                return Ok(tally);
            }
            let number = self.connections.next_answered()?;
            let connection = &mut self.connections.all[number];
            tally.commands += connection.batch.commands;
            if number == workers {
                is_pushing = false;
            } else {
                let pushed = undelivered.pop_front().context("a job came that nobody pushed")?;
                tally.latencies_micros.push(micros(pushed.elapsed()));
                connection.send()?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_expected_replies_complete_a_batch() -> Result<()> {
        let mut batch = Batch::default();
        batch.add(&[b"LLEN", b"k"], Reply::Integer(1));
        batch.add(&[b"LPOP", b"k"], Reply::Bulk(&[b'a', ANY_BYTE]));
        assert!(!batch.is_answered_by(b":1\r\n$2")?);
        assert!(batch.is_answered_by(b":1\r\n$2\r\nab\r\n")?);
        for wrong in [&b":2\r\n"[..], b"-ERR", b":1\r\n$2\r\nbb\r\n", b":1\r\n$2\r\nab\r\n:1"] {
            assert!(batch.is_answered_by(wrong).is_err());
        }

        let pushes = Batch::repeating(&[b"RPUSH", b"k", b"v"], 2);
        assert!(!pushes.is_answered_by(b":9\r\n:1")?);
        assert!(pushes.is_answered_by(b":9\r\n:10\r\n")?);
        assert!(pushes.is_answered_by(b":9\r\n-OOM").is_err());
        Ok(())
    }
}
