//! A plain blocking client, for setting up and for timing single commands.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::PATIENCE;
use crate::jobs::JOB;

/// Appends an array of bulk strings: a command, or the reply of a pop.
pub fn put_array(out: &mut Vec<u8>, items: &[&[u8]]) {
    put_header(out, b'*', items.len());
    items.iter().for_each(|item| put_bulk(out, item));
}

pub fn put_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    put_header(out, b'$', bytes.len());
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

pub fn put_header(out: &mut Vec<u8>, kind: u8, number: usize) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    out.extend_from_slice(b"\r\n");
}

pub fn open_socket(address: SocketAddr) -> Result<TcpStream> {
    let socket = TcpStream::connect(address)?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// The items of an array, and nothing for any other reply.
pub fn items(frame: &Frame) -> &[Frame] {
    if let Frame::Array(items) = frame { items } else { &[] }
}

/// Error replies come back as errors.
pub struct Client {
    socket: TcpStream,
    output: Vec<u8>,
    input: Vec<u8>,
    unanswered: usize,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let socket = open_socket(address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { socket, output: Vec::new(), input: Vec::new(), unanswered: 0 })
    }

    /// Queues a command, to be sent with the next call.
    pub fn queue(&mut self, command: &[&[u8]]) {
        put_array(&mut self.output, command);
        self.unanswered += 1;
    }

    /// Sends what is queued and this command, and returns the last reply.
    pub fn call(&mut self, command: &[&[u8]]) -> Result<Frame> {
        self.queue(command);
        self.flush()
    }

    /// Queues a command given as words, in which `#` stands for `number` and `$job` for a job.
    pub fn queue_template(&mut self, template: &str, number: usize) {
        let text = template.replace('#', itoa::Buffer::new().format(number));
        let words = text.split(' ').map(|word| if word == "$job" { JOB } else { word.as_bytes() });
        self.queue(&words.collect::<Vec<_>>());
    }

    /// As [`Self::call`], for a template.
    pub fn run(&mut self, template: &str, number: usize) -> Result<Frame> {
        self.queue_template(template, number);
        self.flush()
    }

    /// Runs a template for each number.
    pub fn repeat(&mut self, template: &str, numbers: Range<usize>) -> Result<()> {
        self.pipeline(numbers.len(), |client, n| client.queue_template(template, numbers.start + n))
    }

    pub fn integer(&mut self, command: &[&[u8]]) -> Result<i64> {
        match self.call(command)? {
            Frame::Integer(integer) => Ok(integer),
            other => bail!("expected an integer, got {other:?}"),
        }
    }

    pub fn text(&mut self, command: &[&[u8]]) -> Result<String> {
        match self.call(command)? {
            Frame::BulkString(bytes) => Ok(String::from_utf8(bytes)?),
            other => bail!("expected a string, got {other:?}"),
        }
    }

    pub fn expect_count(&mut self, command: &[&[u8]], count: usize) -> Result<()> {
        let found = self.integer(command)?;
        let name = command[0].escape_ascii();
        ensure!(usize::try_from(found) == Ok(count), "{name} gave {found}, not {count}");
        Ok(())
    }

    /// A field of one section of INFO.
    pub fn info(&mut self, section: &str, field: &str) -> Result<String> {
        let text = self.text(&[b"INFO", section.as_bytes()])?;
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.with_context(|| format!("INFO {section} has no {field}"))?.to_owned())
    }

    /// Runs what `step` queues for each number below `count`, in pipelines too short to swell the
    /// server's buffers.
    pub fn pipeline(&mut self, count: usize, mut step: impl FnMut(&mut Self, usize)) -> Result<()> {
        for number in 0..count {
            step(self, number);
            if self.unanswered >= 200 || number + 1 == count {
                self.flush()?;
            }
        }
        Ok(())
    }

    pub fn knows(&mut self, name: &str) -> Result<bool> {
        let reply = self.call(&[b"COMMAND", b"INFO", name.as_bytes()])?;
        Ok(reply != Frame::Array(vec![Frame::Null]))
    }

    /// Sends encoded requests, and skips their replies unparsed. Returns the size of those.
    pub fn exchange(&mut self, requests: &mut Vec<u8>) -> Result<usize> {
        const END: &[u8] = b"end of replies\r\n";
        put_array(requests, &[b"ECHO", END.trim_ascii_end()]);
        self.send()?;
        self.socket.write_all(requests)?;
        requests.clear();
        let (mut chunk, mut total) = ([0; 64 * 1024], 0);
        while !self.input.ends_with(END) {
            let length = self.socket.read(&mut chunk)?;
            ensure!(length > 0, "the server hung up");
            self.input.drain(..self.input.len().saturating_sub(END.len()));
            self.input.extend_from_slice(&chunk[length.saturating_sub(END.len())..length]);
            total += length;
        }
        self.input.clear();
        self.unanswered = 0;
        Ok(total)
    }

    /// Sends what is queued, without waiting for the replies.
    pub fn send(&mut self) -> Result<()> {
        self.socket.write_all(&self.output)?;
        self.output.clear();
        Ok(())
    }

    /// Sends what is queued, waits for every reply and returns the last.
    pub fn flush(&mut self) -> Result<Frame> {
        self.send()?;
        let (mut last, mut parsed) = (Frame::Null, 0);
        while self.unanswered > 0 {
            match decode(&self.input[parsed..])? {
                Some((Frame::Error(message), _)) => bail!("the server said: {message}"),
                Some((frame, length)) => {
                    (last, parsed) = (frame, parsed + length);
                    self.unanswered -= 1;
                }
                None => {
                    let mut chunk = [0; 16 * 1024];
                    let length = self.socket.read(&mut chunk)?;
                    ensure!(length > 0, "the server hung up");
                    self.input.extend_from_slice(&chunk[..length]);
                }
            }
        }
        self.input.drain(..parsed);
        Ok(last)
    }
}
