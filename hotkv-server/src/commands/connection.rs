//! Opening, probing and closing a connection.

use constant_time_eq::constant_time_eq;

use super::client::parse_name;
use super::databases::parse_database;
use super::prelude::*;
use crate::REDIS_VERSION;
use crate::connection::{Ending, Replies, Session};
use crate::monitoring::monitor;
use crate::resp::Protocol;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family { name: "connection", commands: &[
    Command::new("auth", -2, &[NoScript, Stale, NoAuth, AllowBusy], Keys::NONE, auth, "Gives the password."),
    Command::new("echo", 2, &[Stale], Keys::NONE, echo, "Replies with its argument."),
    Command::new("hello", -1, &[NoScript, Stale, NoAuth, AllowBusy], Keys::NONE, hello, "Chooses RESP2 or RESP3, and describes the server."),
    Command::new("ping", -1, &[WhileSubscribed], Keys::NONE, ping, "Replies with PONG, or with its argument."),
    Command::new("quit", -1, &[NoScript, Stale, NoAuth, AllowBusy, Immediate, WhileSubscribed], Keys::NONE, quit, "Closes the connection."),
    Command::new("reset", 1, &[NoScript, Stale, NoAuth, AllowBusy, Immediate, WhileSubscribed], Keys::NONE, reset, "Makes the connection like a new one."),
    Command::new("select", 2, &[Stale], Keys::NONE, select, "Switches to a numbered database."),
]};

/// The only user there is.
pub(super) const USER: &str = "default";

fn auth(cx: &mut Context, mut args: Args) -> Outcome {
    let [user, password] = match args.len() {
        1 if !cx.session.config.has_password() => {
            return Err(Failure::new(
                "AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        1 => [USER.as_bytes(), args.bytes()?],
        2 => args.fixed()?,
        _ => return Err(Failure::syntax()),
    };
    authenticate(cx.session, user, password)?;
    cx.reply(())
}

fn authenticate(session: &mut Session, user: &[u8], password: &[u8]) -> Outcome {
    let expected = session.config.requirepass.as_bytes();
    if user != USER.as_bytes() || !(expected.is_empty() || constant_time_eq(password, expected)) {
        let message = "invalid username-password pair or user is disabled.";
        return Err(Failure::coded("WRONGPASS", message));
    }
    session.is_authenticated = true;
    Ok(())
}

fn echo(cx: &mut Context, mut args: Args) -> Outcome {
    cx.reply(args.bytes()?)
}

fn hello(cx: &mut Context, mut args: Args) -> Outcome {
    const NOT_A_VERSION: &str = "Protocol version is not an integer or out of range";
    let version = (!args.is_empty()).then(|| args.any_integer_or(NOT_A_VERSION));
    let protocol = match version.transpose()? {
        None => cx.out.protocol,
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        Some(_) => return Err(Failure::coded("NOPROTO", "unsupported protocol version")),
    };
    let (mut credentials, mut name) = (None, None);
    while let Some(option) = args.get(0) {
        if args.len() > 2 && args.keyword("auth") {
            credentials = Some(args.fixed()?);
        } else if args.len() > 1 && args.keyword("setname") {
            name = Some(parse_name(args.bytes()?, "Client names")?);
        } else {
            let option = Failure::excerpt(option);
            return Err(Failure::new(format!("Syntax error in HELLO option '{option}'")));
        }
    }
    if let Some([user, password]) = credentials {
        authenticate(cx.session, user, password)?;
    }
    if cx.session.needs_password() {
        return Err(Failure::coded(
            "NOAUTH",
            "HELLO must be called with the client already authenticated, otherwise the HELLO \
             <proto> AUTH <user> <pass> option can be used to authenticate the client and select \
             the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        cx.session.client.status().name = name;
    }
    speak(cx, protocol);

    cx.out.map(7);
    // Clients choose their features by these two.
    cx.out.field("server", "redis");
    cx.out.field("version", REDIS_VERSION);
    cx.out.field("proto", protocol as i64);
    cx.out.field("id", cx.session.client.id);
    cx.out.field("mode", cx.session.config.mode());
    cx.out.field("role", super::replication::role_name(cx, "replica"));
    cx.out.field("modules", Vec::<&str>::new());
    Ok(())
}

fn speak(cx: &mut Context, protocol: Protocol) {
    cx.out.protocol = protocol;
    cx.session.client.status().outbox.protocol = protocol;
}

fn ping(cx: &mut Context, mut args: Args) -> Outcome {
    match (args.next(), args.is_empty()) {
        (message, true) if cx.is_only_listening() => cx.out.put(("pong", message.unwrap_or(b""))),
        (None, _) => cx.out.status("PONG"),
        (Some(message), true) => cx.out.bulk(message),
        (Some(_), false) => return Err(Failure::arity(cx.command)),
    }
    Ok(())
}

fn quit(cx: &mut Context, _: Args) -> Outcome {
    cx.session.ending = Some(Ending::Close);
    cx.reply(())
}

fn reset(cx: &mut Context, _: Args) -> Outcome {
    cx.store.select(0)?;
    cx.session.discard_transaction();
    super::pubsub::unsubscribe_silently(cx);
    monitor::stop(cx.server, cx.session);
    #[cfg(feature = "cluster")]
    cx.session.routing.reset();
    cx.session.replies = Replies::On;
    cx.session.is_authenticated = !cx.session.config.has_password();
    cx.session.client.status().name.clear();
    speak(cx, Protocol::Resp2);
    // Behind the messages that were sent to it before.
    cx.session.client.push(|out| out.status("RESET"));
    Ok(())
}

fn select(cx: &mut Context, mut args: Args) -> Outcome {
    let index = parse_database(cx, &mut args)?;
    cx.store.select(index)?;
    cx.reply(())
}
