//! Looking for a line at one level: in the cache and the buffers beside it, and in view of whatever watches.

use super::{Hierarchy, Request};
use crate::component::CacheAccess;
use crate::model::Cycle;
use crate::model::memory::counts::Column;
use crate::model::memory::line::Line;
use crate::model::memory::replacement::Policy;
use crate::model::memory::watch::{CacheEvent, CacheWatcher, Finding};
use crate::model::tags::Slot;

#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub access: CacheAccess,
    /// `None` if it is not counted as an access.
    pub column: Option<Column>,
    /// Whether a miss brings the line in.
    pub allocates: bool,
    pub time: Option<Cycle>,
}

impl Hierarchy {
    /// As a miss.
    #[inline(always)]
    pub(super) fn describe(&self, level: usize, request: Request) -> CacheAccess {
        CacheAccess {
            address: request.address,
            line: self.caches[level].line_size.quotient(request.address),
            pc: request.instruction.into(),
            kind: request.purpose.kind(),
            hit: false,
            prefetched: false,
        }
    }

    /// Counts the access. If the level has the line anywhere, it is then in the cache, and has still to be touched.
    #[inline(always)]
    pub(super) fn look_up(&mut self, level: usize, visit: Visit) -> Option<Slot> {
        let cache = &mut self.caches[level];
        let slot =
            if cache.is_plain { cache.find(visit.access.line) } else { self.look_up_slowly(level, visit) };
        if let Some(column) = visit.column {
            let counts = &mut self.counts[level];
            counts.accesses[column as usize] += 1;
            counts.misses[column as usize] += u64::from(slot.is_none());
        }
        slot
    }

    #[inline(never)]
    fn look_up_slowly(&mut self, level: usize, visit: Visit) -> Option<Slot> {
        let Visit { access, column, allocates, time } = visit;
        let (cache, is_counted) = (&mut self.caches[level], column.is_some());
        if let (Policy::Belady(belady), true) = (&mut cache.policy, is_counted) {
            belady.advance(access.line);
        }
        let miss_kind =
            cache.classifier.as_mut().map(|classifier| classifier.classify(access.line, allocates));
        let (slot, mut finding) = if let Some(slot) = cache.find(access.line) {
            let prefetched = cache.line(slot).is_unused_prefetch();
            cache.tell_policy(slot, &CacheAccess { hit: true, prefetched, ..access });
            (Some(slot), Finding::Hit)
        } else if let Some(slot) = cache.recall(&access, time) {
            self.counts[level].victim_hits += u64::from(is_counted);
            (Some(slot), Finding::VictimHit)
        } else {
            (None, Finding::Miss(miss_kind))
        };
        let streamed = self.search_stream_buffers(level, &visit, slot.is_none());
        if streamed.is_some() {
            finding = Finding::StreamHit;
        }
        if let (Finding::Miss(Some(kind)), true) = (finding, is_counted) {
            self.counts[level].miss_kinds[kind as usize] += 1;
        }
        self.tell_of_lookup(level, &access, finding);
        let Some(line) = streamed else { return slot };
        let (slot, victim) = self.allocate(level, &access);
        self.caches[level].set_line(slot, line);
        self.evict(level, victim, time);
        Some(slot)
    }

    /// Makes room for a line. The one that is returned has still to be evicted.
    #[inline(always)]
    pub(super) fn allocate(&mut self, level: usize, access: &CacheAccess) -> (Slot, Option<(u64, Line)>) {
        let (slot, victim) = self.caches[level].allocate(access);
        if let (Some((number, line)), true) = (victim, self.watcher.is_some()) {
            let address = self.caches[level].address_of(number);
            self.tell(CacheEvent::Eviction { address, dirty: line.is_dirty() });
        }
        (slot, victim)
    }

    /// It is told of what is measured.
    pub fn watch(&mut self, watcher: CacheWatcher) {
        self.caches.iter_mut().for_each(|cache| cache.expose());
        self.watcher = Some(watcher);
    }

    #[inline(always)]
    pub fn tell(&mut self, event: CacheEvent) {
        if let (Some(watcher), true) = (&mut self.watcher, self.is_measuring) {
            watcher(event);
        }
    }

    pub(super) fn tell_of_lookup(&mut self, level: usize, access: &CacheAccess, finding: Finding) {
        if self.watcher.is_some() {
            let location = self.caches[level].locate(access.address);
            self.tell(CacheEvent::Lookup {
                level,
                kind: access.kind,
                address: access.address,
                location,
                finding,
            });
        }
    }
}
