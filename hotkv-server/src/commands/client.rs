//! CLIENT: naming, listing, unblocking and killing connections.

use std::fmt::Write;
use std::sync::Arc;

use hotkv_core::Unblock;

use super::connection::USER;
use super::prelude::*;
use crate::clients::{Client, Kind};
use crate::connection::{Ending, Replies};

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "connection", commands: &[
    Command::container("client", "Manages connections.", &[
        Command::new("client|getname", 2, &[NoScript, Stale], Keys::NONE, getname, "Returns the name of this connection."),
        Command::new("client|id", 2, &[NoScript, Stale], Keys::NONE, id, "Returns the id of this connection."),
        Command::new("client|info", 2, &[NoScript, Stale], Keys::NONE, info, "Describes this connection."),
        Command::new("client|kill", -3, &[Admin, NoScript, Stale], Keys::NONE, kill, "Closes the connections that match."),
        Command::new("client|list", -2, &[Admin, NoScript, Stale], Keys::NONE, list, "Describes every connection, or those that match."),
        Command::new("client|no-evict", 3, &[Admin, NoScript, Stale], Keys::NONE, about_eviction, "Has no effect, since nothing is evicted."),
        Command::new("client|no-touch", 3, &[NoScript, Stale], Keys::NONE, about_eviction, "Has no effect, since nothing is evicted."),
        Command::new("client|reply", 3, &[NoScript, Stale], Keys::NONE, reply, "Turns replies on or off, or skips the next."),
        Command::new("client|setinfo", 4, &[NoScript, Stale], Keys::NONE, setinfo, "Records the name or version of the client library."),
        Command::new("client|setname", 3, &[NoScript, Stale], Keys::NONE, setname, "Names this connection."),
        Command::new("client|unblock", -3, &[Admin, NoScript, Stale], Keys::NONE, unblock, "Ends another connection's wait."),
    ]),
]};

fn id(cx: &mut Context, _: Args) -> Outcome {
    cx.reply(cx.session.client.id)
}

fn getname(cx: &mut Context, _: Args) -> Outcome {
    let name = cx.session.client.status().name.clone();
    cx.reply(Some(name).filter(|name| !name.is_empty()))
}

fn setname(cx: &mut Context, mut args: Args) -> Outcome {
    let name = parse_name(args.bytes()?, "Client names")?;
    cx.session.client.status().name = name;
    cx.reply(())
}

fn setinfo(cx: &mut Context, mut args: Args) -> Outcome {
    let [attribute, value] = args.fixed()?;
    let attribute = Failure::excerpt(attribute);
    let mut status = cx.session.client.status();
    let field = match attribute.to_ascii_lowercase().as_str() {
        "lib-name" => &mut status.library_name,
        "lib-ver" => &mut status.library_version,
        _ => return Err(Failure::new(format!("Unrecognized option '{attribute}'"))),
    };
    *field = parse_name(value, &attribute)?;
    drop(status);
    cx.reply(())
}

/// Checks text that will stand in a line of CLIENT LIST, where a space would forge a field.
pub(super) fn parse_name(text: &[u8], what: &str) -> Outcome<String> {
    if !text.iter().all(u8::is_ascii_graphic) {
        let message = format!("{what} cannot contain spaces, newlines or special characters.");
        return Err(Failure::new(message));
    }
    Ok(String::from_utf8_lossy(text).into_owned())
}

fn about_eviction(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(args.choice(&[("on", ()), ("off", ())])?)
}

fn reply(cx: &mut Context, mut args: Args) -> Outcome {
    let modes = [("on", Replies::On), ("off", Replies::Off), ("skip", Replies::SkipNext)];
    match (args.choice(&modes)?, cx.session.replies) {
        (Replies::SkipNext, Replies::Off) => {}
        (wanted, _) => cx.session.replies = wanted,
    }
    cx.reply(())
}

fn unblock(cx: &mut Context, mut args: Args) -> Outcome {
    let mut id = args.split_off(1).unwrap_or_default();
    let how = match args.len() {
        0 => Unblock::Timeout,
        1 => args
            .choice(&[("timeout", Unblock::Timeout), ("error", Unblock::Error)])
            .map_err(|_| Failure::new("CLIENT UNBLOCK reason should be TIMEOUT or ERROR"))?,
        _ => return Err(Failure::bad_subcommand(cx.command)),
    };
    let client = cx.server.clients.get(id.integer()? as u64);
    cx.reply(client.is_some_and(|client| client.unblock(how)))
}

fn info(cx: &mut Context, _: Args) -> Outcome {
    describe_all(cx, &[Arc::clone(&cx.session.client)])
}

fn list(cx: &mut Context, mut args: Args) -> Outcome {
    let mut clients = Vec::new();
    if args.len() == 2 && args.keyword("type") {
        let kind = parse_kind(args.bytes()?)?;
        clients = cx.server.clients.all();
        clients.retain(|client| client.status().kind == kind);
    } else if args.len() > 1 && args.keyword("id") {
        while !args.is_empty() {
            let id = args.any_integer_or("Invalid client ID")?;
            clients.extend(cx.server.clients.get(id as u64));
        }
    } else {
        args.finish()?;
        clients = cx.server.clients.all();
    }
    describe_all(cx, &clients)
}

fn parse_kind(name: &[u8]) -> Outcome<Kind> {
    let unknown = || Failure::new(format!("Unknown client type '{}'", Failure::excerpt(name)));
    Kind::named(name).ok_or_else(unknown)
}

fn describe_all(cx: &mut Context, clients: &[Arc<Client>]) -> Outcome {
    cx.session.publish(cx.store.database()).last_active = std::time::Instant::now();
    let mut text = String::new();
    for client in clients {
        let _ = describe(client, &mut text);
    }
    cx.out.text(&text);
    Ok(())
}

fn describe(client: &Client, text: &mut String) -> std::fmt::Result {
    let status = client.status();
    let letters = [
        (status.kind == Kind::Replica, 'S'),
        (status.is_monitor, 'O'),
        (status.kind == Kind::Primary, 'M'),
        (status.kind == Kind::Subscriber, 'P'),
        (status.queued.is_some(), 'x'),
        (status.is_blocked, 'b'),
        (client.endpoints.is_unix, 'U'),
    ];
    let flags: String =
        letters.iter().filter(|(is_set, _)| *is_set).map(|(_, letter)| letter).collect();
    let (input, output) = (status.input_bytes, status.output_bytes);

    write!(
        text,
        "id={} addr={} laddr={}",
        client.id, client.endpoints.remote, client.endpoints.local
    )?;
    write!(text, " name={} age={}", status.name, client.connected_at.elapsed().as_secs())?;
    write!(text, " idle={}", status.last_active.elapsed().as_secs())?;
    write!(text, " flags={} db={}", if flags.is_empty() { "N" } else { &flags }, status.database)?;
    let [channels, patterns, shard_channels] = status.subscriptions;
    write!(text, " sub={channels} psub={patterns} ssub={shard_channels}")?;
    write!(text, " multi={}", status.queued.map_or(-1, |count| count as i64))?;
    // Client libraries parse all of these as integers. There is one buffer each way.
    write!(text, " qbuf={input} qbuf-free=0 argv-mem=0 multi-mem=0")?;
    write!(text, " obl=0 oll=0 omem={output} tot-mem={}", input + output)?;
    write!(text, " cmd={}", status.last_command.map_or("NULL", |command| command.name))?;
    write!(text, " user={USER} redir=-1 resp={}", status.outbox.protocol as u8)?;
    writeln!(text, " lib-name={} lib-ver={}", status.library_name, status.library_version)
}

/// Which clients CLIENT KILL means.
#[derive(Default)]
struct Filter<'a> {
    id: Option<u64>,
    kind: Option<Kind>,
    remote: Option<&'a [u8]>,
    local: Option<&'a [u8]>,
    includes_caller: bool,
}

impl<'a> Filter<'a> {
    fn parse(mut args: Args<'a>) -> Outcome<Self> {
        let mut filter = Self::default();
        while let Some(option) = args.option() {
            match &*option {
                b"id" => {
                    filter.id =
                        Some(args.integer_or(1..=i64::MAX, "client-id should be greater than 0")?)
                }
                b"type" => filter.kind = Some(parse_kind(args.bytes()?)?),
                b"addr" => filter.remote = Some(args.bytes()?),
                b"laddr" => filter.local = Some(args.bytes()?),
                b"skipme" => {
                    filter.includes_caller = args.choice(&[("yes", false), ("no", true)])?
                }
                b"user" => match Failure::excerpt(args.bytes()?) {
                    user if user == USER => {}
                    user => return Err(Failure::new(format!("No such user '{user}'"))),
                },
                _ => return Err(Failure::syntax()),
            }
        }
        Ok(filter)
    }

    fn matches(&self, client: &Client, caller: &Client) -> bool {
        (self.includes_caller || client.id != caller.id)
            && self.id.is_none_or(|id| id == client.id)
            && self.kind.is_none_or(|kind| kind == client.status().kind)
            && self.remote.is_none_or(|address| address == client.endpoints.remote.as_bytes())
            && self.local.is_none_or(|address| address == client.endpoints.local.as_bytes())
    }
}

fn kill(cx: &mut Context, mut args: Args) -> Outcome {
    let is_old_form = args.len() == 1;
    let filter = match is_old_form {
        true => Filter { remote: args.next(), includes_caller: true, ..Filter::default() },
        false => Filter::parse(args)?,
    };
    let mut victims = cx.server.clients.all();
    victims.retain(|client| filter.matches(client, &cx.session.client));
    for victim in &victims {
        if victim.id == cx.session.client.id {
            cx.session.ending = Some(Ending::Close);
        } else {
            cx.server.clients.kill(victim);
        }
    }
    match (is_old_form, victims.len()) {
        (true, 0) => Err(Failure::new("No such client")),
        (true, _) => cx.reply(()),
        (false, count) => cx.reply(count),
    }
}
