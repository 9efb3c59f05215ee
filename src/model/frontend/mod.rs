//! The out-of-order core's front end: when each µop reaches rename.
//!
//! Every time here is one of arrival at rename, so the stages' latencies show only after a redirect. The
//! predictor runs a few lines ahead of delivery and starts their fetches. Wrong-path fetches are not in a trace.

mod arrivals;
mod decoders;
mod fetch;
mod layout;
mod loop_buffer;
mod packing;
mod predecoder;
mod sources;
mod uop_cache;

use std::marker::PhantomData;

pub use arrivals::{Arrival, Arrivals};
use decoders::Decoders;
pub use fetch::{DeliveryCounts, Fetch};
pub use layout::{Layout, Segment, WindowNumbers};
use loop_buffer::{LoopBuffer, Replay};

use super::memory::Memory;
use super::mode::Mode;
use super::plan::{Plan, Step};
use super::predict::Verdict;
use super::ring::Ring;
use super::{Cause, Cycle, Ideal, Starved};
use crate::config::Parameters;
use crate::trace::BranchKind;

/// What the front end needs to know of rename.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// When the µop queue had room for the last µop delivered.
    pub queue_had_room: Cycle,
    pub last_issue: Cycle,
}

struct Penalties {
    switch: Cycle,
    decode_latency: Cycle,
    microcode_switch: Cycle,
    resteer: Cycle,
    slow_btb: Cycle,
    function_return: Cycle,
    /// In hundredths of a cycle.
    memory_operand: Cycle,
}

pub struct Frontend<M> {
    decoders: Decoders,
    loop_buffer: Option<LoopBuffer>,
    replay: Replay,
    penalties: Penalties,
    uop_cache_width: u32,
    /// Its reciprocal, in units of 2⁻³², rounded up.
    cycles_per_entry: u64,
    microcode_width: u32,
    ideal: Ideal,
    mode: PhantomData<M>,

    /// The cycle of the last delivery.
    cycle: Cycle,
    /// Entries that the µop cache has delivered in that cycle.
    entries_read: u32,
    /// How the last block was left, until the next segment has been delivered.
    exit: Verdict,
    /// When fetch starts again after a mispredict.
    restart: Cycle,
    /// When the predictor named the last line.
    predicted: Cycle,
    /// Hundredths of a cycle that it has yet to be delayed by.
    owed: Cycle,
    /// When delivery was done with each of the last lines.
    fetch_queue: Ring<Cycle>,
    lines: u64,
    lines_ahead: u64,
    last_line: u64,
    arrivals: Arrivals,
}

impl<M: Mode> Frontend<M> {
    pub fn new(machine: &Parameters, ideal: Ideal) -> Self {
        let frontend = &machine.frontend;
        Self {
            decoders: Decoders::new(frontend),
            loop_buffer: LoopBuffer::new(frontend).filter(|_| !ideal.has(Cause::DECODE)),
            replay: Replay::No,
            penalties: Penalties {
                switch: machine.uop_cache.switch_penalty.into(),
                decode_latency: frontend.decode_latency.into(),
                microcode_switch: frontend.microcode_switch_penalty.into(),
                resteer: machine.branch.resteer_penalty.into(),
                function_return: if ideal.has(Cause::DECODE) {
                    0
                } else {
                    machine.branch.return_penalty.into()
                },
                memory_operand: machine.uop_cache.memory_operand_cost.into(),
                slow_btb: machine.branch.slow_btb_penalty.into(),
            },
            uop_cache_width: machine.uop_cache.width,
            cycles_per_entry: (1u64 << 32).div_ceil(machine.uop_cache.width.into()),
            microcode_width: frontend.microcode_width,
            ideal,
            mode: PhantomData,
            cycle: 0,
            entries_read: 0,
            exit: Verdict::Taken,
            restart: 0,
            predicted: 0,
            owed: 0,
            fetch_queue: Ring::new(frontend.fetch_queue as usize),
            lines: 0,
            lines_ahead: frontend.fetch_queue.into(),
            last_line: 0,
            arrivals: Arrivals::default(),
        }
    }

    #[inline(always)]
    fn is_ideal(&self, cause: Cause) -> bool {
        M::is_ideal(self.ideal, cause)
    }

    /// No fetch will start before this cycle.
    pub fn horizon(&self) -> Cycle {
        self.predicted
    }

    #[inline(always)]
    pub fn enter_block(&mut self, plan: &Plan) {
        if let Some(loop_buffer) = &mut self.loop_buffer {
            self.replay = loop_buffer.enter(plan);
        }
    }

    /// The block's branch was mispredicted, and fetch can go on at `cycle`.
    #[inline(always)]
    pub fn restart_at(&mut self, cycle: Cycle) {
        self.restart = cycle;
        self.loop_buffer.iter_mut().for_each(LoopBuffer::reject);
    }

    #[inline(always)]
    pub fn leave_block(&mut self, step: &Step, fetch: &mut Fetch) {
        if step.plan.exit.branch == Some(BranchKind::Return) {
            self.predicted += self.penalties.function_return;
        }
        self.exit = step.verdict;
        fetch.leave(step.verdict != Verdict::FallThrough);
    }

    /// After a stretch that was not timed, delivery starts afresh at `cycle`.
    pub fn resume_at(&mut self, cycle: Cycle) {
        (self.cycle, self.predicted) = (cycle.saturating_sub(1), cycle.saturating_sub(1));
        self.exit = Verdict::Taken;
    }

    #[inline(always)]
    pub fn deliver(
        &mut self,
        plan: &Plan,
        segment: &Segment,
        demand: Demand,
        fetch: &mut Fetch,
        memory: &mut Memory,
    ) -> &Arrivals {
        self.cycle = self.cycle.max(demand.queue_had_room);
        if !self.deliver_quickly(segment, fetch, memory) {
            self.deliver_slowly(plan, segment, demand, fetch, memory);
        }
        self.exit = Verdict::FallThrough;
        &self.arrivals
    }

    /// The usual segment follows no surprise, and hits both the L1I and the µop cache. Any other has still to be
    /// delivered.
    #[inline(always)]
    fn deliver_quickly(&mut self, segment: &Segment, fetch: &mut Fetch, memory: &mut Memory) -> bool {
        if !matches!(self.exit, Verdict::FallThrough | Verdict::Taken)
            || self.replay != Replay::No
            || self.is_ideal(Cause::DECODE)
            || !fetch.has_plain_uops(segment)
        {
            return false;
        }
        let mut bytes = Arrival { cycle: 0, reason: Starved::UopCache };
        match fetch.count_new_lines(segment) {
            0 => {}
            1 => {
                bytes.cycle = self.next_prediction(1);
                if !fetch.read_last_line(segment, Some(bytes.cycle), memory) {
                    return false;
                }
                self.predict_line(bytes.cycle);
            }
            _ => return false,
        }
        self.start_reading(segment, bytes.cycle, fetch.from_uop_cache);
        fetch.count_cached(segment);
        self.read_whole(segment, bytes.reason);
        true
    }

    #[inline(never)]
    fn deliver_slowly(
        &mut self,
        plan: &Plan,
        segment: &Segment,
        demand: Demand,
        fetch: &mut Fetch,
        memory: &mut Memory,
    ) {
        let exit = self.exit;
        if self.replay != Replay::No {
            fetch.counts.loop_buffer += u64::from(segment.decoder_uops);
            return self.replay_loop(demand.last_issue);
        }
        let bytes = self.read_code(plan, segment, exit, fetch, memory);
        let was_from_uop_cache = fetch.from_uop_cache;
        fetch.choose_source(plan, segment);
        if self.is_ideal(Cause::DECODE) {
            self.cycle = self.cycle.max(bytes.cycle);
            self.arrivals.set_all(Arrival { cycle: self.cycle, ..bytes });
        } else if fetch.from_uop_cache {
            self.start_reading(segment, bytes.cycle, was_from_uop_cache);
            if segment.microcode_uops > 0 {
                self.read_with_microcode(plan.layout.ops_of(segment), bytes.reason, &mut fetch.counts);
            } else {
                self.read_whole(segment, bytes.reason);
            }
        } else {
            let first = self.start_decoders(segment, bytes, exit, was_from_uop_cache, fetch.has_uop_cache());
            self.run_decoders(plan, plan.layout.ops_of(segment), first, &mut fetch.counts);
        }
    }

    fn replay_loop(&mut self, last_issue: Cycle) {
        let wraps = std::mem::replace(&mut self.replay, Replay::Continues) == Replay::Wraps;
        self.cycle = last_issue + Cycle::from(wraps);
        self.predicted = self.predicted.max(last_issue);
        self.arrivals.set_all(Arrival { cycle: self.cycle, reason: Starved::LoopBuffer });
    }

    /// When the segment's bytes are there. The reason is `UopCache` if nothing unusual held them up.
    #[inline(always)]
    fn read_code(
        &mut self,
        plan: &Plan,
        segment: &Segment,
        exit: Verdict,
        fetch: &mut Fetch,
        memory: &mut Memory,
    ) -> Arrival {
        let pace = Cycle::from(!self.is_ideal(Cause::DECODE));
        let (mut step, mut bytes) = (pace, Arrival { cycle: 0, reason: Starved::UopCache });
        if !matches!(exit, Verdict::FallThrough | Verdict::Taken) {
            (step, bytes) = match exit {
                Verdict::TakenSlowly => (pace * (1 + self.penalties.slow_btb), bytes),
                Verdict::Resteered => (
                    0,
                    Arrival { cycle: self.cycle + pace + self.penalties.resteer, reason: Starved::Resteer },
                ),
                _ => (0, Arrival { cycle: self.restart, reason: Starved::Mispredict }),
            };
            self.predicted = self.predicted.max(bytes.cycle);
        }
        for line in fetch.new_lines(segment) {
            let predicted = self.next_prediction(step);
            self.predict_line(predicted);
            step = pace;
            let Some(served) =
                fetch.read_line(line, plan.first_site_of(segment), Some(self.predicted), memory)
            else {
                bytes.cycle = bytes.cycle.max(self.predicted);
                continue;
            };
            let ready = if self.is_ideal(Cause::ICACHE) { served.translated } else { served.ready };
            if ready > self.predicted && ready > bytes.cycle.max(self.cycle) {
                let translation_took_longer = served.translated - self.predicted > ready - served.translated;
                bytes.reason =
                    if translation_took_longer { Starved::InstructionTlb } else { Starved::InstructionCache };
            }
            bytes.cycle = bytes.cycle.max(ready);
        }
        bytes
    }

    /// When the predictor can name another line: `step` after the last, and once the fetch queue has room. Follow
    /// with `predict_line`.
    #[inline(always)]
    fn next_prediction(&mut self, step: Cycle) -> Cycle {
        self.fetch_queue[self.lines] = self.cycle;
        (self.predicted + step).max(self.fetch_queue[(self.lines + 1).wrapping_sub(self.lines_ahead)])
    }

    #[inline(always)]
    fn predict_line(&mut self, cycle: Cycle) {
        self.lines += 1;
        self.predicted = cycle;
    }
}
