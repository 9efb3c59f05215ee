//! Runs the µops of the pipeline view's window one at a time, and reads their times off the back end.

use super::{Backend, Op};
use crate::model::frontend::{Arrivals, Segment};
use crate::model::memory::Memory;
use crate::model::mode::Mode;
use crate::model::pipeline::{Log, Remark, Row, Stage};
use crate::model::plan::Step;
use crate::model::{Cause, Cycle};
use crate::x86::UopKind;

/// What a µop leaves no other trace of. It is kept only while ports are counted by site.
#[derive(Default)]
pub struct Probe {
    /// Its first dispatch. An unlimited machine has no ports.
    dispatch: Option<(Option<usize>, Cycle)>,
    /// When a load finished whose readers did not wait for it.
    pub bypassed: Option<Cycle>,
}

impl<M: Mode> Backend<M> {
    #[cold]
    pub(super) fn note_dispatch(&mut self, op: &Op, port: Option<usize>, cycle: Cycle) {
        port.into_iter().for_each(|port| self.counts.ports_by_site.add(op.site, port, 1));
        self.probe.dispatch.get_or_insert((port, cycle));
    }

    /// Does what [`Self::run`] does.
    #[cold]
    pub fn run_watched(
        &mut self,
        log: &mut Log,
        segment: &Segment,
        ops: &[Op],
        arrivals: &Arrivals,
        step: &Step,
        memory: &mut Memory,
    ) {
        if segment.ops.start == 0 {
            log.enter(step);
        }
        if !log.is_open() {
            return self.run_apart(ops, arrivals, step, memory);
        }
        for slot in ops.chunk_by(|_, next| !next.issues && next.kind != UopKind::StackSync) {
            let is_absent = slot[0].kind == UopKind::StackSync && !self.has_stack_offset;
            match log.row(step, segment.ops.start + u32::from(slot[0].arrival)) {
                Some(row) if !is_absent => self.watch_slot(log, &row, slot, arrivals, step, memory),
                _ => self.run_apart(slot, arrivals, step, memory),
            }
        }
    }

    /// One copy of the loop for all its uses here.
    #[inline(never)]
    fn run_apart(&mut self, ops: &[Op], arrivals: &Arrivals, step: &Step, memory: &mut Memory) {
        self.run(ops, arrivals, step, memory);
    }

    /// The µops of a slot issue together and retire together.
    fn watch_slot(
        &mut self,
        log: &mut Log,
        blank: &Row,
        slot: &[Op],
        arrivals: &Arrivals,
        step: &Step,
        memory: &mut Memory,
    ) {
        let (arrival, waiting_since) = (arrivals.of(slot[0].arrival), self.now());
        if slot[0].issues {
            self.issue(&slot[0], &slot[0].needs, arrivals);
        }
        let mut issued = self.now();
        let mut timed = Vec::new();
        for op in slot {
            let (operands, clears) =
                (self.registers.last_source(&op.operands).cycle(), self.counts.machine_clears);
            self.probe = Probe::default();
            self.run_apart(&[Op { issues: false, ..*op }], arrivals, step, memory);
            if op.kind == UopKind::StackSync {
                issued = self.now();
            }

            let ready = operands.max(issued + self.dispatch_delay);
            let result = self.registers.first_result(&op.operands).cycle();
            let mut starts = vec![(Stage::Delivered, arrival.cycle), (Stage::Issued, issued)];
            let is_renamed =
                matches!(op.kind, UopKind::Renamed | UopKind::Move) && self.probe.dispatch.is_none();
            let (port, dispatch) = self.probe.dispatch.unwrap_or((None, ready));
            if is_renamed {
                starts.push((Stage::Finished, issued + 1));
            } else {
                starts.extend([
                    (Stage::AwaitingSources, issued + 1),
                    (Stage::AwaitingPort, ready.max(issued + 1)),
                    (Stage::Dispatched, dispatch),
                    (Stage::Finished, self.probe.bypassed.unwrap_or(result).max(dispatch + 1)),
                ]);
            }
            let cause = arrival.reason.cause();
            let is_late = timed.is_empty() && waiting_since < arrival.cycle && arrival.cycle == issued;
            let remarks = [
                (is_late && [Cause::ICACHE, Cause::TLB].contains(&cause))
                    .then_some(Remark::FetchedLate(cause)),
                self.probe.bypassed.map(|_| Remark::Bypassed),
                (self.counts.machine_clears > clears).then_some(Remark::MachineClear),
                Remark::of_branch(step.verdict).filter(|_| matches!(op.kind, UopKind::Branch { .. })),
            ];
            let remarks = remarks.into_iter().flatten().collect();
            let row = Row { part: part(op.kind), port, remarks, ..blank.clone() };
            log.push(row, &op.operands.sources(), &op.operands.results(), result);
            timed.push(starts);
        }
        for (row, mut starts) in log.rows.iter_mut().rev().zip(timed.into_iter().rev()) {
            starts.push((Stage::Retired, self.last_retire()));
            row.pass(&starts);
        }
    }
}

fn part(kind: UopKind) -> &'static str {
    match kind {
        UopKind::Load { .. } => "load",
        UopKind::StoreAddress { .. } => "store address",
        UopKind::StoreData { .. } => "store data",
        UopKind::StackSync => "stack sync",
        _ => "",
    }
}
