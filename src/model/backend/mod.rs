//! The out-of-order back end. Each µop is visited once, in program order, and given the cycles at which it
//! issues, dispatches, finishes and retires.
//!
//! Left out: replays of µops that were woken for a load that missed, write-back conflicts, bypass delays between
//! domains, and the work of wrong-path µops.

mod aliasing;
mod calendar;
mod dispatch;
mod execute;
mod forwarding;
mod issue;
mod loads;
mod moves;
mod op;
mod ports;
mod registers;
mod spans;
mod stalls;
mod stamp;
mod store_queue;
mod stores;
mod watch;
mod window;

use std::marker::PhantomData;

use aliasing::Aliasing;
use calendar::Calendar;
pub use calendar::{CycleCounts, Mark};
use moves::MoveEliminator;
pub use op::Op;
use op::Role;
use registers::Registers;
use stamp::{Delay, Stamp};
use store_queue::StoreQueue;
use window::Window;

use super::frontend::Demand;
use super::ledger::{Charges, Ledger};
use super::mode::Mode;
use super::occupancy::Occupancy;
use super::plan::Step;
use super::sites::SiteTable;
use super::{Cause, Cycle, Ideal, Starved};
use crate::config::{Disambiguation, LoadStore, Parameters, PortBinding};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BackendCounts {
    /// Slots that rename could have filled, by [`Starved`].
    pub undelivered_slots: [u64; Starved::COUNT],
    /// Whole cycles of those.
    pub empty_cycles: [u64; Starved::COUNT],
    pub wrong_path_slots: u64,
    pub recovery_slots: u64,
    /// Slots for the lines of string instructions.
    pub extra_slots: u64,
    pub machine_clears: u64,
    pub failed_forwards: u64,
    pub split_loads: u64,
    /// The sum of the times for which the L1's miss buffers held a line that a load was waiting for.
    pub miss_cycles: u64,
    pub cycles: CycleCounts,
    /// A column for each port: the µops that it dispatched.
    pub ports_by_site: SiteTable,
}

pub struct Backend<M> {
    registers: Registers,
    calendar: Calendar,
    window: Window,
    stores: StoreQueue,
    aliasing: Aliasing,
    moves: MoveEliminator,
    dividers: [Occupancy; 2],
    ledger: Ledger,
    counts: BackendCounts,
    probe: watch::Probe,
    /// The number of the first slot since the counts were last taken.
    first_slot: u64,

    /// Slots used in this cycle.
    used: u32,
    /// The last dispatch of a µop of each [`Role`].
    last_dispatch: [Cycle; Role::COUNT],
    has_stack_offset: bool,
    last_load_port: usize,

    width: u32,
    rob: u64,
    scheduler: u32,
    uop_queue: u64,
    dispatch_delay: Cycle,
    mispredict_penalty: Cycle,
    binding: PortBinding,
    l1_latency: Cycle,
    /// The result of a load that dispatches in cycle 0 and hits.
    l1_hit: Stamp,
    rules: LoadStore,
    dram_depth: usize,
    ideal: Ideal,
    mode: PhantomData<M>,
}

impl<M: Mode> Backend<M> {
    pub fn new(machine: &Parameters, ideal: Ideal) -> Self {
        let mut rules = machine.load_store.clone();
        if ideal.has(Cause::STORES) {
            rules.disambiguation = Disambiguation::Perfect;
            rules.store_buffer = rules.store_buffer.max(machine.core.rob);
        }
        let binding =
            if ideal.has(Cause::PORTS) { PortBinding::Unlimited } else { machine.core.port_binding };
        let hit_latency = if ideal.has(Cause::L1) { 0 } else { machine.latency_at(0) };
        let window = Window::new(machine);
        Self {
            registers: Registers::default(),
            calendar: Calendar::new(machine.core.scheduler, M::EXPLAINS),
            first_slot: window.tail(),
            window,
            stores: StoreQueue::new(&rules),
            aliasing: Aliasing::new(&rules),
            moves: MoveEliminator::new(&machine.rename),
            dividers: [Occupancy::new(1), Occupancy::new(1)],
            ledger: Ledger::new(machine.core.rob),
            counts: BackendCounts::default(),
            probe: watch::Probe::default(),
            used: 0,
            last_dispatch: [0; _],
            has_stack_offset: false,
            last_load_port: 0,
            width: machine.core.width,
            rob: machine.core.rob.into(),
            scheduler: machine.core.scheduler,
            uop_queue: machine.frontend.uop_queue.into(),
            dispatch_delay: machine.core.dispatch_delay.into(),
            mispredict_penalty: machine.branch.mispredict_penalty.into(),
            binding,
            l1_latency: machine.latency_at(0),
            l1_hit: Stamp::new(hit_latency, Delay::new(hit_latency, Cause::L1)),
            rules,
            dram_depth: machine.caches.levels.len(),
            ideal,
            mode: PhantomData,
        }
    }

    #[inline(always)]
    fn is_ideal(&self, cause: Cause) -> bool {
        M::is_ideal(self.ideal, cause)
    }

    /// A latency, or nothing if its cause is ideal.
    #[inline(always)]
    fn unless_ideal<T: Default>(&self, cause: Cause, latency: T) -> T {
        if self.is_ideal(cause) { T::default() } else { latency }
    }

    pub fn now(&self) -> Cycle {
        self.calendar.now()
    }

    pub fn last_retire(&self) -> Cycle {
        self.window.last_retire()
    }

    #[inline(always)]
    pub fn demand(&self) -> Demand {
        Demand { queue_had_room: self.window.issue_before(self.uop_queue), last_issue: self.calendar.now() }
    }

    /// The slots charged so far, by cause. The latest gaps in delivery are not yet among them.
    pub fn slots(&self) -> [u64; Cause::COUNT] {
        let mut slots = self.ledger.settled.slots;
        slots[Cause::BASE.index()] += self.window.tail() - self.first_slot;
        slots
    }

    /// Returns the books and counts so far, and goes on with the given ones.
    pub fn exchange_counts(&mut self, charges: Charges, counts: BackendCounts) -> (Charges, BackendCounts) {
        self.ledger.settled.slots = self.slots();
        self.first_slot = self.window.tail();
        self.counts.cycles = self.calendar.take_counts();
        (std::mem::replace(&mut self.ledger.settled, charges), std::mem::replace(&mut self.counts, counts))
    }

    #[inline(always)]
    pub fn leave_block(&mut self, step: &Step) {
        self.has_stack_offset = step.plan.leaves_stack_offset.unwrap_or(self.has_stack_offset);
    }
}
