//! The timing of a store, from its retirement to its place in the L1.

use super::op::Role;
use super::store_queue::Store;
use super::{Backend, Op};
use crate::model::memory::{DataAccess, Memory, Requester};
use crate::model::mode::Mode;
use crate::model::{Cause, Cycle};

impl<M: Mode> Backend<M> {
    /// Follows the dispatch of a store's data.
    #[inline(never)]
    pub(super) fn store(&mut self, op: &Op, address: u64, memory: &mut Memory) {
        let ready =
            (self.last_dispatch[Role::StoreAddress as usize], self.last_dispatch[Role::StoreData as usize]);
        self.write(op, address, op.bytes.into(), ready, memory);
    }

    /// Enters a store whose address and data are known at `ready`. It asks for its line when it retires.
    #[inline(always)]
    pub(super) fn write(
        &mut self,
        op: &Op,
        address: u64,
        bytes: u64,
        ready: (Cycle, Cycle),
        memory: &mut Memory,
    ) {
        let (retire, by) = (self.window.last_retire(), op.requester());
        // An ideal store has its line at once, and takes no miss buffer from the loads.
        let time = Some(retire).filter(|_| !self.is_ideal(Cause::STORES));
        let (lines, line_ready) =
            if memory.take_shortcut(DataAccess { write: true, address, bytes, by, time }) {
                (memory.lines_of(address, 1), retire + self.l1_latency)
            } else {
                (memory.lines_of(address, bytes), self.write_slowly(address, bytes, by, time, memory))
            };
        let commit = match time {
            Some(_) => self.stores.commit_in_order(lines, line_ready),
            None => retire + self.l1_latency,
        };
        let (address_ready, data_ready) = ready;
        let slot = self.window.tail() - 1;
        self.stores.push(Store {
            address,
            bytes,
            address_ready,
            data_ready,
            retire,
            commit,
            slot,
            site: op.site,
        });
    }

    /// Returns when the store's lines are ready.
    #[inline(never)]
    fn write_slowly(
        &self,
        address: u64,
        bytes: u64,
        by: Requester,
        time: Option<Cycle>,
        memory: &mut Memory,
    ) -> Cycle {
        if memory.crosses_line(address, bytes) {
            let store = |memory: &mut Memory, address, bytes| memory.store(address, bytes, by, time);
            return self.each_line(address, bytes, memory, store).ready;
        }
        let served = memory.access_line(DataAccess { write: true, address, bytes, by, time });
        served.map_or(self.window.last_retire() + self.l1_latency, |served| served.ready)
    }
}
