//! `HOTSYNC`: what one server asks of another, and how the other answers.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use hotkv_core::replication::Standing;
use tokio::time::timeout;

use super::downstream::{self, Replica};
use crate::Config;
use crate::clients::Kind;
use crate::connection::Ending;
use crate::dispatch::{Context, Failure, Outcome};
use crate::outgoing::{Address, Peer};
use crate::resp::Args;

/// Of the requests, the frames and the records together.
const VERSION: &str = "1";
const UNANNOUNCED: &str = "*";

/// The one refusal of a takeover which shows that no earlier request has succeeded.
pub(super) const NOT_READY: &str = "this server is not a replica with all the primary's writes";
const NOT_HOTKV: &str = "it is not a hotkv server, and only those can be replicated; the data here \
                         is kept, and REPLICAOF NO ONE makes it writable again";
const UNRELATED: &str = "this primary's history is unrelated to the replica's, as after a restart \
                         without its data. The replica keeps its own: send it REPLICAOF NO ONE to \
                         promote it, or REPLICAOF with this address to have its data replaced";

/// Sends a request. The inner error is a refusal, after which nothing has changed over there.
pub(super) async fn ask(
    config: &Config,
    peer: &mut Peer,
    words: &[String],
) -> io::Result<Result<(), String>> {
    let reply = timeout(config.link_timeout(), peer.call(words)).await??;
    Ok(reply.map(drop).map_err(|error| match error {
        _ if error.starts_with("ERR unknown command") => NOT_HOTKV.into(),
        _ if error.starts_with("NOAUTH") => "it wants a password: set masterauth".into(),
        _ => format!("it answers: {error}"),
    }))
}

/// `HOTSYNC FOLLOW version standing run-id host port ANY|RELATED`
pub(super) struct Follow {
    pub(super) standing: Standing,
    pub(super) run_id: String,
    /// Where the replica listens. Without a host, that is where it connects from.
    pub(super) host: Option<String>,
    pub(super) port: u16,
    /// Whether it has data that an unrelated history must not replace.
    pub(super) only_related: bool,
}

impl Follow {
    pub(super) fn words(&self) -> Vec<String> {
        let (host, port) = (self.host.as_deref().unwrap_or(UNANNOUNCED), self.port.to_string());
        let accepted = if self.only_related { "RELATED" } else { "ANY" };
        request("FOLLOW", &self.standing, &[&self.run_id, host, &port, accepted])
    }

    fn parse(mut args: Args) -> Outcome<Self> {
        let standing = parse_standing(&mut args)?;
        let run_id = Failure::excerpt(args.bytes()?).into_owned();
        let host = Some(args.bytes()?).filter(|host| *host != UNANNOUNCED.as_bytes());
        let host = host.map(|host| Address::parse_host(host).ok_or_else(Failure::syntax));
        let port = args.integer_or(0..=u16::MAX.into(), "Invalid port")?;
        let only_related = args.choice(&[("any", false), ("related", true)])?;
        args.finish()?;
        Ok(Self { standing, run_id, host: host.transpose()?, port, only_related })
    }
}

/// Turns the connection into a replica's link.
pub(crate) fn follow(cx: &mut Context, args: Args) -> Outcome {
    let Follow { standing, run_id, host, port, only_related } = Follow::parse(args)?;
    if cx.server.replication.is_stale(&cx.store) {
        return Err(Failure::coded(
            "NOMASTERLINK",
            "Can't SYNC while not connected with my master",
        ));
    }
    if only_related && !cx.store.standing()?.history.is_related_to(&standing.history) {
        return Err(Failure::new(UNRELATED));
    }
    let (server, client) = (Arc::clone(cx.server), &cx.session.client);
    let host = host.unwrap_or_else(|| match client.endpoints.remote.parse::<SocketAddr>() {
        Ok(remote) => remote.ip().to_canonical().to_string(),
        Err(_) => "localhost".into(),
    });
    let replica = Replica::new(Address { host, port }, run_id, cx.session);
    cx.session.kind = Kind::Replica;
    cx.session.ending = Some(Ending::HandOver(Box::new(|socket, unread| {
        Box::pin(downstream::serve(server, replica, standing, socket, unread))
    })));
    cx.reply(())
}

/// `HOTSYNC TAKEOVER version standing [FORCE]`
pub(super) fn takeover_words(standing: &Standing, is_forced: bool) -> Vec<String> {
    request("TAKEOVER", standing, if is_forced { &["FORCE"] } else { &[] })
}

/// Promotes this replica at its primary's request, if it has all the primary's records.
pub(crate) fn take_over(cx: &mut Context, mut args: Args) -> Outcome {
    let (theirs, is_forced) = (parse_standing(&mut args)?, args.keyword("force"));
    args.finish()?;
    let server = cx.server;
    cx.store.atomically_any(|tx| {
        let (ours, id) = (tx.standing()?, theirs.history.id());
        let is_ready = match tx.is_replica() {
            true => ours.history.id() == id && (is_forced || ours.offset == theirs.offset),
            // The reply to an earlier request may have been lost.
            false => ours.history.parent().map(|(parent, _)| parent) == id,
        };
        if !is_ready || id.is_none() {
            return Err(Failure::new(NOT_READY));
        }
        Ok(super::promote(server, &tx.as_any())?)
    })??;
    cx.reply(())
}

fn request(name: &str, standing: &Standing, rest: &[&str]) -> Vec<String> {
    let standing = standing.to_string();
    ["HOTSYNC", name, VERSION, &standing].iter().chain(rest).map(|&word| word.into()).collect()
}

fn parse_standing(args: &mut Args) -> Outcome<Standing> {
    if args.bytes()? != VERSION.as_bytes() {
        return Err(Failure::new(format!("only version {VERSION} of replication is spoken here")));
    }
    Ok(String::from_utf8_lossy(args.bytes()?).parse()?)
}
