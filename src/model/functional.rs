//! Execution without time: what a step does to the caches, the TLBs and the µop cache. This is the functional
//! model, and how every model warms up.

use super::Cycle;
use super::frontend::{Fetch, Segment};
use super::memory::{DataAccess, Memory, Requester, Served};
use super::plan::{Plan, Step};
use super::predict::Verdict;
use crate::trace::{AccessKind, Span};

#[inline(always)]
pub fn run(step: &Step, fetch: &mut Fetch, memory: &mut Memory) {
    let plan = step.plan;
    let mut accesses = plan.layout.accesses.iter().zip(step.addresses);
    for segment in &plan.layout.segments {
        let is_quick = fetch.has_plain_uops(segment)
            && match fetch.count_new_lines(segment) {
                0 => true,
                lines => lines == 1 && fetch.read_last_line(segment, None, memory),
            };
        if is_quick {
            fetch.count_cached(segment);
        } else {
            fetch_slowly(plan, segment, fetch, memory);
        }
        for (access, &address) in accesses.by_ref().take(segment.accesses as usize) {
            let by = Requester { instruction: access.address, site: plan.first_site + access.instruction };
            access_lines(access.kind, address, access.bytes.into(), by, memory, &mut Untimed);
        }
    }
    if plan.ends_with_spans {
        run_spans(plan, step.spans(), memory);
    }
    fetch.leave(step.verdict != Verdict::FallThrough);
}

#[inline(never)]
fn fetch_slowly(plan: &Plan, segment: &Segment, fetch: &mut Fetch, memory: &mut Memory) {
    for line in fetch.new_lines(segment) {
        fetch.read_line(line, plan.first_site_of(segment), None, memory);
    }
    fetch.choose_source(plan, segment);
}

#[cold]
fn run_spans(plan: &Plan, spans: impl Iterator<Item = Span>, memory: &mut Memory) {
    let by = plan.requester(plan.instructions() - 1);
    for piece in memory.span_pieces(spans) {
        access_lines(piece.kind(), piece.address, piece.bytes, by, memory, &mut Untimed);
    }
}

/// Whoever makes accesses one after another, each when the last has ended.
pub trait Blocking {
    fn time(&self) -> Option<Cycle>;

    fn wait(&mut self, served: Served, is_store: bool, by: Requester);
}

pub struct Untimed;

impl Blocking for Untimed {
    fn time(&self) -> Option<Cycle> {
        None
    }

    fn wait(&mut self, _: Served, _: bool, _: Requester) {}
}

#[inline(always)]
pub fn access_lines(
    kind: AccessKind,
    address: u64,
    bytes: u64,
    by: Requester,
    memory: &mut Memory,
    core: &mut impl Blocking,
) {
    let is_plain = matches!(kind, AccessKind::Read | AccessKind::Write);
    if !(is_plain
        && memory.take_shortcut(DataAccess {
            write: kind == AccessKind::Write,
            address,
            bytes,
            by,
            time: core.time(),
        }))
    {
        access_slowly(kind, address, bytes, by, memory, core);
    }
}

#[inline(never)]
fn access_slowly(
    kind: AccessKind,
    address: u64,
    bytes: u64,
    by: Requester,
    memory: &mut Memory,
    core: &mut impl Blocking,
) {
    let is_plain = matches!(kind, AccessKind::Read | AccessKind::Write);
    if is_plain && !memory.crosses_line(address, bytes) {
        let write = kind == AccessKind::Write;
        if let Some(served) = memory.access_line(DataAccess { write, address, bytes, by, time: core.time() })
        {
            core.wait(served, write, by);
        }
        return;
    }
    if kind == AccessKind::Prefetch {
        let served = memory.prefetch_at_once(address, by, core.time());
        return core.wait(served, false, by);
    }
    for (address, bytes) in memory.pieces(address, bytes) {
        if kind != AccessKind::Write {
            let served = memory.load(address, by, core.time());
            core.wait(served, false, by);
        }
        if kind != AccessKind::Read {
            let served = memory.store(address, bytes, by, core.time());
            core.wait(served, true, by);
        }
    }
}
