//! Execution without time: what a step does to the caches, the TLBs and the µop cache. This is the functional
//! model, and how every model warms up.

use super::blocking::{Untimed, access_lines};
use super::frontend::{Fetch, Segment};
use super::memory::{Memory, Requester};
use super::plan::{Plan, Step};
use super::predict::Verdict;
use crate::trace::Span;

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
