//! Giving a µop that is ready its port and its cycle.

use super::ports::{PortChoice, port_after};
use super::{Backend, Op};
use crate::config::PortBinding;
use crate::model::Cycle;
use crate::model::mode::Mode;

/// How rename chooses among a µop's ports, where it binds them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    LeastUsed,
    InTurn,
}

impl<M: Mode> Backend<M> {
    /// Returns the cycle of dispatch.
    #[inline(always)]
    pub(super) fn dispatch(
        &mut self,
        op: &Op,
        ports: &PortChoice,
        choice: Choice,
        mut ready: Cycle,
    ) -> Cycle {
        if ports.set.0 == 0 {
            return ready;
        }
        loop {
            match self.try_dispatch(op, ports, choice, ready) {
                Some(cycle) => return cycle,
                None => ready = self.calendar.retry_from(ready),
            }
        }
    }

    /// The same for a µop that has ports. Now and then it does nothing, so that the hot loop need call nothing.
    #[inline(always)]
    pub(super) fn try_dispatch(
        &mut self,
        op: &Op,
        ports: &PortChoice,
        choice: Choice,
        ready: Cycle,
    ) -> Option<Cycle> {
        let binding = M::BINDING.unwrap_or(self.binding);
        let (port, cycle) = if binding == PortBinding::Rename {
            let port = match choice {
                Choice::LeastUsed => self.calendar.queues.least_used(ports, self.used),
                Choice::InTurn => port_after(self.last_load_port, ports.set),
            };
            let cycle = self.calendar.book(port, ready)?;
            if choice == Choice::InTurn {
                self.last_load_port = port;
            }
            (Some(port), cycle)
        } else if binding == PortBinding::Unlimited {
            (None, self.calendar.book_freely(ports.set, ready)?)
        } else {
            let (port, cycle) = self.calendar.book_any(ports.set, ready)?;
            (Some(port), cycle)
        };
        if M::BY_SITE && self.counts.ports_by_site.is_on() {
            self.note_dispatch(op, port, cycle);
        }
        Some(cycle)
    }
}
