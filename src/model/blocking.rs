//! Accesses that are made one after another, each when the last has ended: by the in-order core, or without time.

use super::Cycle;
use super::memory::{DataAccess, Memory, Requester, Served};
use crate::trace::AccessKind;

/// Whoever makes them.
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
fn is_plain(kind: AccessKind) -> bool {
    matches!(kind, AccessKind::Read | AccessKind::Write)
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
    let access = DataAccess { write: kind == AccessKind::Write, address, bytes, by, time: core.time() };
    if !(is_plain(kind) && memory.take_shortcut(access)) {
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
    let access = DataAccess { write: kind == AccessKind::Write, address, bytes, by, time: core.time() };
    if is_plain(kind) && !memory.crosses_line(address, bytes) {
        if let Some(served) = memory.access_line(access) {
            core.wait(served, access.write, by);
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
