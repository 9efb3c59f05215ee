//! What a slot waits for before it issues.

use super::window::Holding;
use super::{Backend, Op};
use crate::model::frontend::Arrivals;
use crate::model::mode::Mode;

/// What a slot needs before it can issue.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    pub holding: Holding,
    pub scheduler_entries: u8,
    pub store_entry: bool,
    /// The slot after it has to be in the same cycle.
    pub next_slot: bool,
}

impl<M: Mode> Backend<M> {
    /// Issues a slot for the µop.
    #[inline(always)]
    pub(super) fn issue(&mut self, op: &Op, needs: &Needs, arrivals: &Arrivals) {
        if self.used == self.width {
            self.calendar.advance_one();
            self.used = 0;
        }
        let now = self.calendar.now();
        if self.lacks_entries(needs.scheduler_entries)
            || self.window.lacks_room(needs.holding)
            || needs.next_slot && self.used + 1 == self.width
            || self.stores.next_entry_free > now && needs.store_entry
            || arrivals.last.cycle > now && arrivals.of(op.arrival).cycle > now
        {
            return self.issue_late(op, needs, arrivals);
        }
        self.take_slot(op, needs);
    }

    #[inline(always)]
    fn lacks_entries(&self, entries: u8) -> bool {
        self.calendar.room < entries.into()
    }

    #[inline(always)]
    fn take_slot(&mut self, op: &Op, needs: &Needs) {
        self.used += 1;
        self.window.push::<M>(needs.holding, self.calendar.now(), op.site);
    }

    #[inline(never)]
    fn issue_late(&mut self, op: &Op, needs: &Needs, arrivals: &Arrivals) {
        if needs.next_slot && self.used + 1 == self.width {
            self.skip_last_slot(op.site);
        }
        if self.window.lacks_room(needs.holding) {
            self.wait_for_window(needs.holding);
        }
        if self.lacks_entries(needs.scheduler_entries) {
            self.wait_for_scheduler(needs.scheduler_entries.into());
        }
        if needs.store_entry && self.stores.next_entry_free > self.calendar.now() {
            self.wait_for_store_buffer();
        }
        if arrivals.of(op.arrival).cycle > self.calendar.now() {
            self.starve(arrivals.of(op.arrival), op.site);
        }
        self.take_slot(op, needs);
    }
}
