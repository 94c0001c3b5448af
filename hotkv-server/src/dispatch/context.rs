//! What a handler works with.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use hotkv_core::{AnyStore, Unblocker, Wait};

use super::{Command, Outcome};
use crate::clients::Kind;
use crate::connection::{Deferred, Session};
use crate::resp::{Encode, Reply};
use crate::server::Shared;

/// A handler's whole world, apart from its arguments.
pub(crate) struct Context<'a> {
    /// The data: the connection's handle, or the transaction that is running.
    pub(crate) store: AnyStore<'a>,
    /// Where the reply goes. If the handler fails, whatever it wrote is taken back.
    pub(crate) out: &'a mut Reply,
    pub(crate) session: &'a mut Session,
    pub(crate) server: &'a Arc<Shared>,
    /// The command that is running.
    pub(crate) command: &'static Command,
}

impl Context<'_> {
    /// Replies with a value that has one obvious shape.
    #[inline]
    pub(crate) fn reply(&mut self, value: impl Encode) -> Outcome {
        self.out.put(value);
        Ok(())
    }

    /// Whether the command may finish later. If not, it must answer now with what there is.
    #[inline]
    pub(crate) fn can_wait(&self) -> bool {
        !self.store.is_transaction()
    }

    /// Whether the client is a subscriber in RESP2, which cannot tell most replies from messages.
    #[inline]
    pub(crate) fn is_only_listening(&self) -> bool {
        self.session.kind == Kind::Subscriber
            && !self.store.is_transaction()
            && !self.out.is_resp3()
            // A cluster ends the subscriptions of a slot that has moved.
            && self.session.client.status().subscriptions != [0; 3]
    }

    /// Replies with the result of a waiting operation, or with a null array if its time ran out.
    #[inline]
    pub(crate) fn reply_when_served<T>(&mut self, wait: Wait<Option<T>>) -> Outcome
    where
        T: Encode + 'static,
        Option<T>: hotkv_core::Outcome,
    {
        self.wait(wait, Reply::array_or_null)
    }

    /// Has `shape` write the result of `wait`: now if it has one, and otherwise when it ends.
    /// The client is blocked until then, and its next commands stay unread.
    #[inline]
    pub(crate) fn wait<T: hotkv_core::Outcome + 'static>(
        &mut self,
        mut wait: Wait<T>,
        shape: impl FnOnce(&mut Reply, T) + Send + Unpin + 'static,
    ) -> Outcome {
        match wait.try_take() {
            Some(result) => shape(self.out, result?),
            None => self.defer(Some(wait.unblocker()), wait, shape),
        }
        Ok(())
    }

    /// Leaves the request for `command` unread until `until` ends. Only for dispatch.
    pub(crate) fn postpone(
        &mut self,
        command: &'static Command,
        until: impl Future<Output = ()> + Send + 'static,
    ) {
        let mut until = Box::pin(until);
        let finish = Box::new(move |task: &mut task::Context, _: &mut Reply| {
            until.as_mut().poll(task).map(Ok)
        });
        self.session.deferred = Some(Deferred { command, unblocker: None, finish });
        self.session.is_postponed = true;
    }

    /// Whether `command`, or for EXEC any command that it would run, is as `test` asks.
    pub(crate) fn runs_any(&self, command: &Command, test: impl Fn(&Command) -> bool) -> bool {
        match &self.session.transaction {
            Some(queue) if command.name == "exec" => {
                queue.requests().any(|(queued, _)| test(queued))
            }
            _ => test(command),
        }
    }

    /// Blocks the client until `future` ends, and then has `shape` write its result. The future
    /// is dropped if the client goes away. Only for a command that [can wait](Self::can_wait).
    pub(crate) fn defer<T, E: Into<super::Failure>>(
        &mut self,
        unblocker: Option<Unblocker>,
        mut future: impl Future<Output = Result<T, E>> + Send + Unpin + 'static,
        shape: impl FnOnce(&mut Reply, T) + Send + Unpin + 'static,
    ) {
        let mut shape = Some(shape);
        let finish = move |task: &mut task::Context, out: &mut Reply| {
            let value = ready!(Pin::new(&mut future).poll(task)).map_err(Into::into)?;
            if let Some(shape) = shape.take() {
                shape(out, value);
            }
            Poll::Ready(Ok(()))
        };
        self.session.deferred =
            Some(Deferred { command: self.command, unblocker, finish: Box::new(finish) });
    }
}
