//! The CPI stack's books: every issue slot is charged to one cause.
//!
//! Slots that the front end left empty are charged only provisionally. If rename later has to wait for a µop that
//! is older than the gap, then without the gap it would only have waited longer, so they go to that µop's cause.

use std::collections::VecDeque;

use super::Cause;
use super::mode::{Detailed, Mode};
use super::sites::{Site, SiteTable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Charges {
    /// By [`Cause`].
    pub slots: [u64; Cause::COUNT],
    /// A column for each cause. The base has only the slots that [`Plan::base_slots`](super::Plan::base_slots)
    /// leaves out.
    pub by_site: SiteTable,
}

impl Charges {
    #[inline]
    pub fn charge(&mut self, cause: Cause, site: Site, slots: u64) {
        self.charge_as::<Detailed>(cause, site, slots);
    }

    #[inline(always)]
    pub fn charge_as<M: Mode>(&mut self, cause: Cause, site: Site, slots: u64) {
        self.slots[cause.index()] += slots;
        if M::BY_SITE {
            self.by_site.add(site, cause.index(), slots);
        }
    }

    /// Notes where a slot issued that its block does not issue on every run.
    #[inline]
    pub fn place_extra_slot(&mut self, site: Site) {
        self.by_site.add(site, Cause::BASE.index(), 1);
    }

    pub fn total(&self) -> u64 {
        self.slots.iter().sum()
    }
}

#[derive(Clone, Copy, Debug)]
struct Gap {
    /// The number of the µop that came after it.
    before: u64,
    slots: u64,
    site: Site,
    cause: Cause,
}

pub struct Ledger {
    pub settled: Charges,
    gaps: VecDeque<Gap>,
    /// Rename never waits for a µop that is further back than this.
    window: u64,
}

impl Ledger {
    pub fn new(window: u32) -> Self {
        Self { settled: Charges::default(), gaps: VecDeque::new(), window: window.into() }
    }

    #[inline(always)]
    pub fn gap<M: Mode>(&mut self, before: u64, cause: Cause, site: Site, slots: u64) {
        self.settle_until::<M>(before.saturating_sub(self.window));
        self.gaps.push_back(Gap { before, slots, site, cause });
    }

    #[inline(always)]
    pub fn gaps(&self) -> u64 {
        self.gaps.len() as u64
    }

    /// Rename waits for µop `awaited`. Returns the slots of the gaps that this hides, which are now uncharged.
    #[inline(never)]
    pub fn take_hidden<M: Mode>(&mut self, awaited: u64) -> u64 {
        self.settle_until::<M>(awaited);
        let hidden = self.gaps.iter().map(|gap| gap.slots).sum();
        self.gaps.clear();
        hidden
    }

    #[inline(always)]
    pub fn settle_until<M: Mode>(&mut self, uop: u64) {
        while let Some(&gap) = self.gaps.front().filter(|gap| gap.before <= uop) {
            self.settled.charge_as::<M>(gap.cause, gap.site, gap.slots);
            self.gaps.pop_front();
        }
    }
}
