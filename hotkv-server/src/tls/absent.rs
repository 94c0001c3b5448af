//! Stands in for TLS in a build without it, and refuses the settings that ask for it.

use std::io;

use crate::connection::Socket;
use crate::{Config, Error};

pub(crate) enum Tls {}

impl Tls {
    pub(crate) fn load(_: &Config) -> Result<Self, Error> {
        Err(Error::Tls("this build lacks the cargo feature \"tls\"".into()))
    }

    pub(crate) async fn accept(&self, _: Socket) -> io::Result<Socket> {
        match *self {}
    }

    pub(crate) async fn connect(&self, _: &str, _: Socket) -> io::Result<Socket> {
        match *self {}
    }
}
