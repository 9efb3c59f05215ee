//! Starting prefetches, and following what becomes of their lines.

use super::lookup::Visit;
use super::{Fill, Hierarchy, Purpose, Request};
use crate::component::{CacheAccess, CacheAccessKind};
use crate::model::Cycle;
use crate::model::memory::counts::{Column, PrefetchCounts};
use crate::model::memory::line::Line;
use crate::model::memory::prefetch::Source;
use crate::model::memory::watch::Finding;

impl Request {
    fn prefetch(self, address: u64) -> Self {
        let for_code = matches!(self.purpose, Purpose::Fetch | Purpose::CodePrefetch);
        Self { purpose: if for_code { Purpose::CodePrefetch } else { Purpose::Prefetch }, address, ..self }
    }
}

impl Hierarchy {
    /// It takes a request's parts, which spares the hot path building one in memory.
    #[inline(never)]
    pub(super) fn train_on_hit(
        &mut self,
        level: usize,
        purpose: Purpose,
        address: u64,
        instruction: u32,
        time: Option<Cycle>,
    ) {
        let request = Request { purpose, address, instruction, time };
        let access = CacheAccess { hit: true, ..self.describe(level, request) };
        self.train_prefetchers(level, request, &access, request.purpose == Purpose::Store);
    }

    #[inline(always)]
    pub(super) fn train_prefetchers(
        &mut self,
        level: usize,
        request: Request,
        access: &CacheAccess,
        write: bool,
    ) {
        if access.kind != CacheAccessKind::Other && (!write || self.rules.writes_prefetch) {
            let floor = self.wanted.lines.len();
            self.caches[level].prefetchers.observe(access, &mut self.wanted);
            if self.wanted.lines.len() > floor {
                self.start_prefetches(level, floor, request);
            }
        }
        if self.caches[level].prefetchers.buffers.is_some() {
            self.fill_stream_buffers(level, request);
        }
    }

    #[inline(never)]
    fn start_prefetches(&mut self, level: usize, floor: usize, trigger: Request) {
        for index in floor..self.wanted.lines.len() {
            let (number, source) = (self.wanted.lines[index], self.wanted.sources[index]);
            let cache = &mut self.caches[level];
            let Some(address) = number.checked_mul(cache.line_size.value()) else { continue };
            let request = trigger.prefetch(address);
            self.prefetch_counts[level][usize::from(source)].requested += u64::from(self.is_measuring);
            if cache.holds(number) {
                if self.rules.prefetch_refreshes {
                    self.refresh(level, request);
                }
            // A prefetch never waits for a buffer: it is dropped.
            } else if request.time.is_none_or(|time| self.first_free_buffer(level, request, time) == time) {
                self.count_prefetch(level, source, request);
                if let Some(classifier) = &mut self.caches[level].classifier {
                    classifier.classify(number, true);
                }
                self.miss(level, number, request, Fill::Prefetch(source));
            }
        }
        self.wanted.lines.truncate(floor);
        self.wanted.sources.truncate(floor);
    }

    fn refresh(&mut self, level: usize, request: Request) {
        let access = self.describe(level, request);
        let cache = &mut self.caches[level];
        let Some(slot) = cache.find(access.line) else { return };
        cache.refresh(slot, &access);
        if let Some(classifier) = &mut cache.classifier {
            classifier.classify(access.line, true);
        }
        self.tell_of_lookup(level, &access, Finding::Hit);
    }

    #[inline(always)]
    fn count_prefetch(&mut self, level: usize, source: Source, request: Request) {
        self.counts[level].prefetches += 1;
        self.prefetch_counts[level][usize::from(source)].issued += u64::from(self.is_measuring);
        if self.watcher.is_some() {
            self.tell_of_lookup(level, &self.describe(level, request), Finding::Miss(None));
        }
    }

    /// Returns the line, if the cache missed and a buffer has it.
    pub(super) fn search_stream_buffers(
        &mut self,
        level: usize,
        visit: &Visit,
        missed: bool,
    ) -> Option<Line> {
        let is_uncounted_write = visit.access.kind == CacheAccessKind::Writeback && visit.column.is_none();
        if is_uncounted_write || missed && !visit.allocates {
            return None;
        }
        let counts = &mut self.prefetch_counts[level];
        let buffers = self.caches[level].prefetchers.buffers.as_mut()?;
        buffers.search(visit.access.line, missed, |line| count_loss(counts, line))
    }

    /// The buffers hold their own misses, and so take none of the cache's miss buffers.
    #[inline(never)]
    pub(super) fn fill_stream_buffers(&mut self, level: usize, trigger: Request) {
        while let Some(buffers) = &mut self.caches[level].prefetchers.buffers
            && let Some(number) = buffers.wanted()
        {
            let source = buffers.source;
            let request = trigger.prefetch(self.caches[level].address_of(number));
            self.prefetch_counts[level][usize::from(source)].requested += u64::from(self.is_measuring);
            self.count_prefetch(level, source, request);
            let reply = self.read_below(level, number, request);
            if reply.dirty {
                // A victim level gave up the only copy, and a buffer may drop it.
                self.write_back(level, number, request.time);
            }
            let line = Line::new(request.time.map_or(0, |_| reply.ready), reply.origin, false);
            let line = line.prefetched(self.is_measuring.then_some(source));
            self.caches[level].prefetchers.buffers.iter_mut().for_each(|buffers| buffers.push(line));
        }
    }

    /// The line, as it was before an access at `time`.
    #[inline(always)]
    pub(super) fn count_use(
        &mut self,
        level: usize,
        line: Line,
        column: Option<Column>,
        time: Option<Cycle>,
    ) {
        let Some(source) = line.source() else { return };
        let counts = &mut self.prefetch_counts[level][usize::from(source)];
        counts.used += 1;
        counts.misses_saved += u64::from(column.is_some() && self.is_measuring);
        counts.late += u64::from(time.is_some_and(|time| line.ready() > time + self.caches[level].latency));
    }

    /// Ends a measurement. The lines that are still unused count for no later one.
    pub fn take_prefetch_counts(&mut self) -> Vec<Vec<PrefetchCounts>> {
        let take = |(cache, counts): (&mut super::Cache, &mut Vec<PrefetchCounts>)| {
            let mut taken: Vec<_> = counts.iter_mut().map(std::mem::take).collect();
            if taken.iter().any(|counts| counts.issued > 0) {
                let mut count = |line: &mut Line| {
                    line.take_source().inspect(|&source| taken[usize::from(source)].still_unused += 1);
                };
                cache.for_each_line(|_, line, _| count(line));
                cache.prefetchers.buffers.iter_mut().flat_map(|buffers| buffers.lines()).for_each(count);
            }
            taken
        };
        self.caches.iter_mut().zip(&mut self.prefetch_counts).map(take).collect()
    }
}

/// For a line that leaves its level.
#[inline(always)]
pub(super) fn count_loss(counts: &mut [PrefetchCounts], line: Line) {
    if let Some(source) = line.source() {
        counts[usize::from(source)].evicted_unused += 1;
    }
}
