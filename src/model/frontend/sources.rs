//! The pace of each source of µops, once a segment's bytes are there: the µop cache, the decoders and the microcode.

use std::hint::select_unpredictable;

use super::decoders::Code;
use super::layout::{FetchOp, LINE};
use super::{Arrival, DeliveryCounts, Frontend, Segment};
use crate::model::mode::Mode;
use crate::model::plan::Plan;
use crate::model::predict::Verdict;
use crate::model::{Cause, Cycle, Starved};

impl<M: Mode> Frontend<M> {
    /// The µop cache reads one line in a cycle, up to a taken branch, once its bytes are there.
    #[inline(always)]
    pub(super) fn start_reading(&mut self, segment: &Segment, bytes_ready: Cycle, was_from_uop_cache: bool) {
        let line = segment.last_byte / LINE;
        let is_same_line = std::mem::replace(&mut self.last_line, line) == line;
        let goes_on = self.exit == Verdict::FallThrough && was_from_uop_cache && is_same_line;
        if goes_on {
            let cycle = bytes_ready.max(self.cycle + Cycle::from(self.entries_read >= self.uop_cache_width));
            self.entries_read = select_unpredictable(cycle == self.cycle, self.entries_read, 0);
            self.cycle = cycle;
        } else {
            (self.cycle, self.entries_read) = (bytes_ready.max(self.cycle + 1), 0);
        }
        if self.penalties.memory_operand > 0 {
            self.owed += self.penalties.memory_operand * Cycle::from(segment.memory_operands);
            (self.predicted, self.owed) = (self.predicted + self.owed / 100, self.owed % 100);
        }
    }

    /// Rename is no wider than the µop cache, so only the first op can keep it waiting. If it is wider, it waits for
    /// the next segment instead.
    #[inline(always)]
    pub(super) fn read_whole(&mut self, segment: &Segment, reason: Starved) {
        self.arrivals.set_all(Arrival { cycle: self.cycle, reason });
        self.read_entries(segment.cache_entries);
    }

    #[inline(always)]
    fn read_entries(&mut self, entries: u32) {
        let entries = self.entries_read + entries;
        let more_cycles = (u64::from(entries - 1) * self.cycles_per_entry) >> 32;
        self.cycle += more_cycles;
        self.entries_read = entries - more_cycles as u32 * self.uop_cache_width;
    }

    #[cold]
    pub(super) fn read_with_microcode(
        &mut self,
        ops: &[FetchOp],
        mut reason: Starved,
        counts: &mut DeliveryCounts,
    ) {
        for (index, op) in ops.iter().enumerate() {
            self.read_entries(op.cache_entries.into());
            let mut arrival =
                Arrival { cycle: self.cycle, reason: std::mem::replace(&mut reason, Starved::UopCache) };
            if op.microcode_uops > 0 {
                self.run_microcode(&mut arrival, op, counts);
                self.entries_read = self.uop_cache_width;
            }
            self.arrivals.set(index, arrival);
        }
    }

    /// Returns the reason to blame for the first op, if it is not the decoders' own.
    #[inline(always)]
    pub(super) fn start_decoders(
        &mut self,
        segment: &Segment,
        mut bytes: Arrival,
        exit: Verdict,
        switching: bool,
        has_uop_cache: bool,
    ) -> Option<Starved> {
        let jumped = exit != Verdict::FallThrough;
        let mut reason = Some(bytes.reason).filter(|&reason| reason != Starved::UopCache);
        if has_uop_cache && matches!(bytes.reason, Starved::Mispredict | Starved::Resteer) {
            // The penalties of a redirect are those of the shorter way, through the µop cache.
            bytes.cycle += self.penalties.decode_latency;
        }
        if switching {
            // The target of a predicted branch is looked up a cycle ahead, which hides that much of the switch.
            bytes.cycle =
                bytes.cycle.max(self.cycle + 1 + self.penalties.switch.saturating_sub(jumped.into()));
            reason = reason.or(Some(Starved::SwitchToDecoders));
        }
        if jumped || switching {
            self.decoders.jump_to(segment.first_byte);
        }
        self.decoders.await_bytes(bytes.cycle);
        self.decoders.hold_until(self.cycle);
        if let Some(loop_buffer) = self.loop_buffer.as_mut().filter(|_| has_uop_cache) {
            loop_buffer.reject();
        }
        reason
    }

    #[inline(never)]
    pub(super) fn run_decoders(
        &mut self,
        plan: &Plan,
        ops: &[FetchOp],
        mut first_reason: Option<Starved>,
        counts: &mut DeliveryCounts,
    ) {
        let code = self.decoders.code(plan);
        for (index, op) in ops.iter().enumerate() {
            let arrival = if op.is_simple {
                // Saying so lets the compiler drop the other cases.
                let op = FetchOp { fused_pair: false, length_changing_prefix: false, ..*op };
                let (cycle, reason) = self.decoders.decode(code, &op);
                self.cycle = cycle;
                Arrival { cycle, reason: first_reason.unwrap_or(reason) }
            } else {
                self.decode_any(code, op, first_reason, counts)
            };
            self.arrivals.set(index, arrival);
            first_reason = None;
        }
    }

    #[inline(always)]
    fn decode_any(
        &mut self,
        code: Code,
        op: &FetchOp,
        reason: Option<Starved>,
        counts: &mut DeliveryCounts,
    ) -> Arrival {
        let (cycle, own_reason) = self.decoders.decode(code, op);
        let mut arrival = Arrival { cycle, reason: reason.unwrap_or(own_reason) };
        self.cycle = cycle;
        counts.length_changing_prefixes += u64::from(op.length_changing_prefix);
        counts.prefix_stall_cycles += std::mem::take(&mut self.decoders.prefix_stall_cycles);
        if op.microcode_uops > 0 {
            self.run_microcode(&mut arrival, op, counts);
            self.decoders.hold_until(self.cycle);
            self.decoders.end_group();
        }
        arrival
    }

    /// Delays an op by the switch to the microcode sequencer, and moves the clock to its last µops.
    #[cold]
    fn run_microcode(&mut self, arrival: &mut Arrival, op: &FetchOp, counts: &mut DeliveryCounts) {
        counts.microcode_switches += 1;
        arrival.cycle += self.penalties.microcode_switch;
        if arrival.reason.cause() == Cause::DECODE {
            arrival.reason = Starved::MicrocodeSwitch;
        }
        let cycles =
            u32::from(op.microcode_uops).div_ceil(self.microcode_width) - u32::from(op.decoder_uops == 0);
        self.cycle = arrival.cycle + Cycle::from(cycles);
    }
}
