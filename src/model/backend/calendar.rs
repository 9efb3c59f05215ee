//! The scheduler, as a calendar of future dispatches.
//!
//! Each port dispatches its oldest ready µop, so a µop is delayed only by older ones, and its cycle is final once
//! it is booked. As rename's clock passes a cycle, that cycle's µops leave the scheduler and its events are counted.

use std::num::{NonZeroU32, NonZeroU64};

use super::ports::{PORTS, Queues};
use crate::model::Cycle;
use crate::model::occupancy::{PAGE, cycle_bits, next_page};
use crate::model::ring::Ring;
use crate::model::tuned::tuned;
use crate::x86::PortSet;

/// States that perf counts cycles of.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Load,
    L1Miss,
    L2Miss,
    LastLevelMiss,
    Divider,
    StoreBufferFull,
}

const MARKS: usize = Mark::StoreBufferFull as usize + 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CycleCounts {
    /// Cycles in which no, one and two ports dispatched.
    pub by_busy_ports: [u64; 3],
    /// Cycles with each [`Mark`].
    pub marked: [u64; MARKS],
    /// Those of them in which nothing dispatched.
    pub stalled: [u64; MARKS],
    /// The store buffer was full, and no load was outstanding.
    pub bound_on_stores: u64,
    pub uops_by_port: [u64; PORTS],
}

const ONE_DISPATCH: u32 = 1 << PORTS;

/// Sixty-four cycles. In the masks, bit `n` is cycle `n`.
#[derive(Clone)]
struct Page {
    /// For each cycle: its busy ports, and above them the number of µops that dispatch.
    dispatches: [u32; PAGE as usize],
    ports: [u64; PORTS],
    /// The cycles in which anything dispatches.
    busy: u64,
    marks: [u64; MARKS],
}

impl Default for Page {
    fn default() -> Self {
        Self { dispatches: [0; _], ports: [0; _], busy: 0, marks: [0; _] }
    }
}

pub struct Calendar {
    /// It grows to hold the furthest booking.
    pages: Ring<Page>,
    /// The cycle of the last µop that `book` took, and what is still to be added to its dispatches. The host's next
    /// loads would wait for a store whose address is known so late.
    unentered: (Cycle, u32),
    now: Cycle,
    /// The first cycle that the ring does not hold.
    end: Cycle,
    /// The scheduler's free entries. Some µops enter unannounced, so it can be negative.
    pub room: i32,
    pub queues: Queues,
    counts: CycleCounts,
    is_counted: bool,
    counted_until: Cycle,
}

impl Calendar {
    pub fn new(entries: u32, is_counted: bool) -> Self {
        let pages = Ring::new(8);
        let (end, counts) = (pages.len() * PAGE, CycleCounts::default());
        Self {
            pages,
            unentered: (0, 0),
            now: 0,
            end,
            room: entries as i32,
            queues: Queues::new(),
            counts,
            is_counted,
            counted_until: 0,
        }
    }

    #[inline(always)]
    pub fn now(&self) -> Cycle {
        self.now
    }

    #[inline(always)]
    fn page(&mut self, cycle: Cycle) -> &mut Page {
        if cycle >= self.end {
            self.grow(cycle);
        }
        &mut self.pages[cycle / PAGE]
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, cycle: Cycle) {
        let first = self.now / PAGE;
        let mut pages = Ring::new((cycle / PAGE - first + 1) as usize);
        for number in first..first + self.pages.len() {
            pages[number] = std::mem::take(&mut self.pages[number]);
        }
        (self.end, self.pages) = ((first + pages.len()) * PAGE, pages);
    }

    /// Gives a µop the first cycle from `cycle` in which the port is free. This and the next two do nothing if
    /// there is none on that page, or the page is too far ahead.
    #[inline(always)]
    pub fn book(&mut self, port: usize, cycle: Cycle) -> Option<Cycle> {
        let page = (cycle < self.end).then(|| &mut self.pages[cycle / PAGE])?;
        let free = NonZeroU64::new(!page.ports[port % PORTS] >> (cycle % PAGE))?;
        let cycle = cycle + Cycle::from(free.trailing_zeros());
        page.take_port(port, cycle);
        self.catch_up();
        self.unentered = (cycle, ONE_DISPATCH | 1 << (port % PORTS));
        self.queues.join(port);
        self.room -= 1;
        Some(cycle)
    }

    /// Gives a µop the first cycle from `cycle` in which any of its ports is free, and the highest such port.
    #[inline(always)]
    pub fn book_any(&mut self, ports: PortSet, mut cycle: Cycle) -> Option<(usize, Cycle)> {
        let page = (cycle < self.end).then(|| &mut self.pages[cycle / PAGE])?;
        loop {
            if let Some(free) = page.free_of(ports, cycle) {
                let port = free.ilog2() as usize;
                page.enter(port, 1 << port, cycle);
                self.room -= 1;
                return Some((port, cycle));
            }
            cycle += 1;
            if cycle.is_multiple_of(PAGE) {
                return None;
            }
        }
    }

    /// Enters a µop that conflicts with no other.
    #[inline(always)]
    pub fn book_freely(&mut self, ports: PortSet, cycle: Cycle) -> Option<Cycle> {
        let page = (cycle < self.end).then(|| &mut self.pages[cycle / PAGE])?;
        page.enter(ports.0.trailing_zeros() as usize, 0, cycle);
        self.room -= 1;
        Some(cycle)
    }

    /// Comes before anything reads the dispatches.
    #[inline(always)]
    fn catch_up(&mut self) {
        let (cycle, dispatch) = (self.unentered.0, std::mem::take(&mut self.unentered.1));
        self.pages[cycle / PAGE].dispatches[(cycle % PAGE) as usize] += dispatch;
    }

    /// The cycle from which to try again, after a booking from `cycle` did nothing.
    pub fn retry_from(&mut self, cycle: Cycle) -> Cycle {
        if cycle < self.end {
            return next_page(cycle);
        }
        self.grow(cycle);
        cycle
    }

    /// The first cycle from `cycle` in which any of the ports is free. There must be some.
    pub fn first_free_of(&mut self, ports: PortSet, mut cycle: Cycle) -> Cycle {
        self.catch_up();
        while self.page(cycle).free_of(ports, cycle).is_none() {
            cycle += 1;
        }
        cycle
    }

    #[inline(always)]
    pub fn mark(&mut self, mark: Mark, from: Cycle, until: Cycle) {
        if from ^ until < PAGE && from < self.end && from <= until {
            self.pages[from / PAGE].marks[mark as usize] |= (1 << (until % PAGE)) - (1 << (from % PAGE));
        } else {
            self.mark_across_pages(mark, from, until);
        }
    }

    #[cold]
    #[inline(never)]
    fn mark_across_pages(&mut self, mark: Mark, mut from: Cycle, until: Cycle) {
        while from < until {
            let end = next_page(from).min(until);
            self.page(from).marks[mark as usize] |= cycle_bits(from, end);
            from = end;
        }
    }

    #[inline(always)]
    pub fn advance_one(&mut self) {
        self.leave(self.now);
        self.arrive_at(self.now + 1);
    }

    /// Visits only the cycles in which something dispatches.
    #[inline(always)]
    pub fn advance_to(&mut self, cycle: Cycle) {
        while self.now < cycle {
            let until = next_page(self.now).min(cycle);
            let mut busy = self.pages[self.now / PAGE].busy & cycle_bits(self.now, until);
            while busy != 0 {
                self.leave(busy.trailing_zeros().into());
                busy &= busy - 1;
            }
            self.arrive_at(until);
        }
    }

    /// Moves on to the first cycle in which the scheduler has so much room.
    #[inline(always)]
    pub fn make_room(&mut self, entries: i32) {
        while self.room < entries {
            let busy = self.pages[self.now / PAGE].busy >> (self.now % PAGE) | 1 << (!self.now % PAGE);
            let cycle = self.now + Cycle::from(busy.trailing_zeros());
            self.leave(cycle);
            self.arrive_at(cycle + 1);
        }
    }

    /// The µops of a cycle of the current page dispatch.
    #[inline(always)]
    fn leave(&mut self, cycle: Cycle) {
        self.catch_up();
        let dispatches = std::mem::take(&mut self.pages[self.now / PAGE].dispatches[(cycle % PAGE) as usize]);
        self.room += (dispatches >> PORTS) as i32;
        self.queues.leave(dispatches as u16);
    }

    /// No further than the start of the next page.
    #[inline(always)]
    fn arrive_at(&mut self, cycle: Cycle) {
        self.queues.begin_cycle();
        self.now = cycle;
        if cycle.is_multiple_of(PAGE) {
            self.close_page();
        }
    }

    #[cold]
    #[inline(never)]
    fn close_page(&mut self) {
        self.count_until_now();
        let page = &mut self.pages[self.now / PAGE - 1];
        (page.ports, page.busy, page.marks) = ([0; _], 0, [0; _]);
        self.end += PAGE;
    }

    fn count_until_now(&mut self) {
        if self.is_counted {
            tuned(
                self,
                #[inline(always)]
                |calendar| calendar.count_page(),
            );
        }
    }

    #[inline(always)]
    fn count_page(&mut self) {
        let cycles = self.now - self.counted_until;
        let Some(ones) = u64::MAX.checked_shr((PAGE - cycles) as u32) else { return };
        let passed = ones << (self.counted_until % PAGE);
        let count = |mask: u64| u64::from((mask & passed).count_ones());
        let (page, counts) = (&self.pages[self.counted_until / PAGE], &mut self.counts);
        self.counted_until = self.now;
        let (mut one, mut two, mut three) = (0, 0, 0);
        for (&busy, uops) in page.ports.iter().zip(&mut counts.uops_by_port) {
            (one, two, three) = (one | busy, two | one & busy, three | two & busy);
            *uops += count(busy);
        }
        for (total, mask) in counts.by_busy_ports.iter_mut().zip([!one, one & !two, two & !three]) {
            *total += count(mask);
        }
        for (mark, &mask) in page.marks.iter().enumerate() {
            counts.marked[mark] += count(mask);
            counts.stalled[mark] += count(mask & !one);
        }
        counts.bound_on_stores +=
            count(page.marks[Mark::StoreBufferFull as usize] & !page.marks[Mark::Load as usize]);
    }

    pub fn take_counts(&mut self) -> CycleCounts {
        self.count_until_now();
        std::mem::take(&mut self.counts)
    }
}

impl Page {
    /// `claim` is the port's bit, if the µop keeps others from it.
    #[inline(always)]
    fn enter(&mut self, port: usize, claim: u32, cycle: Cycle) {
        self.dispatches[(cycle % PAGE) as usize] += ONE_DISPATCH | claim;
        self.take_port(port, cycle);
    }

    #[inline(always)]
    fn take_port(&mut self, port: usize, cycle: Cycle) {
        self.ports[port % PORTS] |= 1 << (cycle % PAGE);
        self.busy |= 1 << (cycle % PAGE);
    }

    #[inline(always)]
    fn free_of(&self, ports: PortSet, cycle: Cycle) -> Option<NonZeroU32> {
        NonZeroU32::new(u32::from(ports.0) & !self.dispatches[(cycle % PAGE) as usize])
    }
}
