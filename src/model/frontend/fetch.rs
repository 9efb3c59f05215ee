//! Where each piece of code comes from: the L1I and what lies below it, and the µop cache. Every core model
//! uses this, with or without time.

use std::hint::select_unpredictable;

use super::layout::Segment;
use super::uop_cache::UopCache;
use crate::config::{CoreModel, Parameters};
use crate::model::Cycle;
use crate::model::memory::{Memory, Served};
use crate::model::plan::Plan;
use crate::model::sites::{Site, SiteTable};

/// Fused µops by source, and the switches between sources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeliveryCounts {
    pub uop_cache: u64,
    pub decoders: u64,
    pub microcode: u64,
    pub loop_buffer: u64,
    pub switches_to_decoders: u64,
    pub microcode_switches: u64,
    pub length_changing_prefixes: u64,
    pub prefix_stall_cycles: u64,
    /// In column 0, the µops that came from the decoders.
    pub by_site: SiteTable,
}

const REDIRECTED: u64 = u64::MAX;

pub struct Fetch {
    line_size: u64,
    /// The line that fetch is in, unless it has just been redirected.
    line: u64,
    uop_cache: UopCache,
    /// Where the last segment came from.
    pub from_uop_cache: bool,
    pub counts: DeliveryCounts,
}

impl Fetch {
    pub fn new(machine: &Parameters) -> Self {
        Self {
            line_size: machine.caches.for_code().line.0,
            line: REDIRECTED,
            uop_cache: UopCache::new(&machine.uop_cache, machine.core.model != CoreModel::InOrder),
            from_uop_cache: false,
            counts: DeliveryCounts::default(),
        }
    }

    pub fn has_uop_cache(&self) -> bool {
        self.uop_cache.exists()
    }

    /// Whether the µop cache delivers all of the segment, with no microcode. If so, follow with `count_cached`.
    #[inline(always)]
    pub fn has_plain_uops(&mut self, segment: &Segment) -> bool {
        segment.microcode_uops == 0 && self.uop_cache.hits_quickly(segment)
    }

    #[inline(always)]
    pub fn count_cached(&mut self, segment: &Segment) {
        self.counts.uop_cache += u64::from(segment.decoder_uops);
        self.from_uop_cache = true;
    }

    #[inline(always)]
    pub fn count_new_lines(&self, segment: &Segment) -> u32 {
        segment.lines - u32::from(self.line == segment.first_line)
    }

    /// Reads the segment's last line and returns true, if a shortcut leads to it.
    #[inline(always)]
    pub fn read_last_line(&mut self, segment: &Segment, time: Option<Cycle>, memory: &mut Memory) -> bool {
        let is_hit = memory.take_code_shortcut(segment.last_byte, 1, time);
        if is_hit {
            self.line = segment.first_line + u64::from(segment.lines - 1);
        }
        is_hit
    }

    /// The lines of the segment that fetch is not in yet.
    #[inline(always)]
    pub fn new_lines(&self, segment: &Segment) -> impl Iterator<Item = u64> + use<> {
        let first = segment.first_line;
        (u32::from(self.line == first)..segment.lines).map(move |index| first + u64::from(index))
    }

    /// Returns nothing for a hit that needs no waiting.
    #[inline(always)]
    pub fn read_line(
        &mut self,
        line: u64,
        site: Site,
        time: Option<Cycle>,
        memory: &mut Memory,
    ) -> Option<Served> {
        self.line = line;
        let address = line * self.line_size;
        if memory.take_code_shortcut(address, 1, time) {
            None
        } else {
            self.read_slowly(address, site, time, memory)
        }
    }

    #[inline(never)]
    fn read_slowly(
        &mut self,
        address: u64,
        site: Site,
        time: Option<Cycle>,
        memory: &mut Memory,
    ) -> Option<Served> {
        if memory.fetch_if_quick(address, 1, time) {
            return None;
        }
        let served = memory.fetch(address, site, time);
        if served.fresh {
            self.uop_cache.refetched(address..=address.saturating_add(self.line_size - 1));
        }
        Some(served)
    }

    /// Chooses the source of the segment's µops, which `from_uop_cache` then tells.
    #[inline(always)]
    pub fn choose_source(&mut self, plan: &Plan, segment: &Segment) {
        let hit = self.uop_cache.delivers(segment, &plan.layout);
        self.counts.microcode += u64::from(segment.microcode_uops);
        if hit {
            self.count_cached(segment);
        } else {
            self.counts.decoders += u64::from(segment.decoder_uops);
            self.counts.switches_to_decoders += u64::from(self.from_uop_cache);
            if self.counts.by_site.is_on() {
                self.count_decoded(plan, segment);
            }
            self.from_uop_cache = false;
        }
    }

    #[cold]
    fn count_decoded(&mut self, plan: &Plan, segment: &Segment) {
        for op in plan.layout.ops_of(segment) {
            self.counts.by_site.add(plan.first_site + op.instruction, 0, op.decoder_uops.into());
        }
    }

    /// Ends a block. Fetch is redirected by a taken branch, or a mispredict.
    #[inline(always)]
    pub fn leave(&mut self, is_redirected: bool) {
        self.line = select_unpredictable(is_redirected, REDIRECTED, self.line);
        if self.uop_cache.is_filling() && is_redirected {
            self.uop_cache.redirect();
        }
    }
}
