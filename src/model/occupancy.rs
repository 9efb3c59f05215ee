//! A pool of identical units that are held for intervals: miss buffers, page walkers, a bus, a divider.
//!
//! Requests come in program order but not in time order, so the pool keeps a count for every future cycle. A
//! request never displaces an earlier one, although in hardware a younger µop that is ready first would.

use super::Cycle;

/// The cycles of one word.
pub const PAGE: Cycle = 64;
/// The past is forgotten once it is longer than this, and than the future.
const KEPT: Cycle = 1024;
/// The future grows by this much more than it has to.
const SPARE: Cycle = 256;

/// The bits of the cycles from `from` up to `until`, which is later and at most the end of that page.
#[inline(always)]
pub fn cycle_bits(from: Cycle, until: Cycle) -> u64 {
    (u64::MAX << (from % PAGE)) & (u64::MAX >> (until.wrapping_neg() % PAGE))
}

#[inline(always)]
pub fn next_page(cycle: Cycle) -> Cycle {
    (cycle | (PAGE - 1)) + 1
}

/// The counts are kept a binary digit to a word, so that 64 cycles are added to at once. They start so high that
/// the last free unit carries into a word of the cycles that are full.
#[derive(Debug)]
pub struct Occupancy {
    /// The full cycles of a page in which nothing is held, and then its digits from the lowest.
    empty_page: Box<[u64]>,
    /// One page after another, for the cycles from `first` up to `end`.
    words: Vec<u64>,
    first: Cycle,
    end: Cycle,
    /// From this cycle on, some unit is always free.
    free_from: Cycle,
}

impl Occupancy {
    pub fn new(units: u32) -> Self {
        let overflow = u64::from(units).next_power_of_two();
        let digit = |place: u32| ((overflow - u64::from(units)) >> place & 1).wrapping_neg();
        let empty_page = [0].into_iter().chain((0..overflow.ilog2()).map(digit)).collect();
        Self { empty_page, words: Vec::new(), first: 0, end: 0, free_from: 0 }
    }

    /// Whether a request at `start` might have to wait.
    #[inline(always)]
    pub fn is_contended(&self, start: Cycle) -> bool {
        start < self.free_from
    }

    #[inline(always)]
    fn page_of(&self, cycle: Cycle) -> usize {
        (cycle / PAGE - self.first / PAGE) as usize * self.empty_page.len()
    }

    /// The first cycle from `start` at which a unit is free for `duration` cycles.
    #[inline(always)]
    pub fn first_free(&self, mut start: Cycle, duration: Cycle) -> Cycle {
        let mut unseen = start.max(self.first);
        while unseen < (start + duration).min(self.free_from) {
            let (full, until) = (self.words[self.page_of(unseen)], next_page(unseen).min(start + duration));
            if let Some(last) = (full & cycle_bits(unseen, until)).checked_ilog2() {
                start = unseen - unseen % PAGE + Cycle::from(last + (full >> last).trailing_ones());
            }
            unseen = until.max(start);
        }
        start
    }

    /// Holds a unit from `start` until `end`. Cycles before `now` may be forgotten, and then count as free.
    #[inline(never)]
    pub fn hold(&mut self, start: Cycle, end: Cycle, now: Cycle) {
        if now > self.first + KEPT && 2 * (now - self.first) > self.end - self.first {
            self.forget_before(now);
        }
        let mut from = start.max(self.first);
        if end > self.end && end > from {
            self.extend_to(end + SPARE);
        }
        while from < end {
            let (page, until) = (self.page_of(from), next_page(from).min(end));
            let (full, digits) = self.words[page..][..self.empty_page.len()].split_at_mut(1);
            let mut carry = cycle_bits(from, until);
            for digit in digits {
                (*digit, carry) = (*digit ^ carry, *digit & carry);
            }
            full[0] |= carry;
            self.free_from = self.free_from.max(if carry == 0 { 0 } else { until });
            from = until;
        }
    }

    #[cold]
    fn forget_before(&mut self, now: Cycle) {
        self.words.drain(..self.page_of(now).min(self.words.len()));
        (self.first, self.end) = (now, self.end.max(now));
    }

    #[cold]
    fn extend_to(&mut self, end: Cycle) {
        self.end = end;
        while self.words.len() <= self.page_of(end) {
            self.words.extend_from_slice(&self.empty_page);
        }
    }
}

/// A bus that carries a fixed number of bytes per cycle.
#[derive(Debug)]
pub struct Bus {
    busy: Occupancy,
    /// In 65,536ths of a cycle; 0 is no limit.
    time_per_byte: u64,
    /// The fraction of a cycle that earlier transfers have not yet paid.
    owed: u64,
}

impl Bus {
    /// A bus that moves `bytes` in `cycles`, or any amount at once if `bytes` is 0.
    pub fn new(bytes: u64, cycles: u64) -> Self {
        let time_per_byte = (u128::from(cycles) << 16).checked_div(bytes.into()).unwrap_or(0) as u64;
        Self { busy: Occupancy::new(1), time_per_byte, owed: 0 }
    }

    /// When a transfer that wants to start at `start` can.
    #[inline(always)]
    pub fn transfer(&mut self, bytes: u64, start: Cycle, now: Cycle) -> Cycle {
        if self.time_per_byte == 0 {
            return start;
        }
        self.owed += bytes * self.time_per_byte;
        let duration = self.owed >> 16;
        self.owed &= 0xffff;
        let start = self.busy.first_free(start, duration);
        self.busy.hold(start, start + duration, now);
        start
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn a_booking_far_ahead_leaves_the_time_before_it_free() {
        let mut pool = Occupancy::new(1);
        pool.hold(1000, 1100, 0);
        assert_eq!(pool.first_free(10, 100), 10);
        assert_eq!(pool.first_free(900, 100), 900);
        assert_eq!(pool.first_free(901, 100), 1100);
    }

    #[test]
    fn requests_wait_only_when_every_unit_is_held() {
        let mut pool = Occupancy::new(2);
        pool.hold(0, 50, 0);
        assert_eq!(pool.first_free(0, 50), 0);
        pool.hold(10, 80, 0);
        assert_eq!(pool.first_free(20, 50), 50);
    }

    #[test]
    fn it_agrees_with_a_plain_count_for_each_cycle() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for units in [1, 2, 3, 5, 8, 10] {
            let (mut pool, mut held) = (Occupancy::new(units), vec![0; 1 << 20]);
            let mut now = 0;
            for _ in 0..2000 {
                now += if random.random_ratio(1, 200) {
                    5000
                } else {
                    random.random_range(0..200 / units as usize)
                };
                let (wanted, duration) = (now + random.random_range(0..300), random.random_range(0..150));
                let is_free = |start: &usize| held[*start..][..duration].iter().all(|&held| held < units);
                let start = pool.first_free(wanted as Cycle, duration as Cycle) as usize;
                assert_eq!(
                    Some(start),
                    (wanted..).find(is_free),
                    "{units} units, from {wanted} for {duration}"
                );
                // A miss can take longer than it was expected to, and so overfill the pool.
                let end = start + duration + random.random_range(0..20);
                pool.hold(start as Cycle, end as Cycle, now as Cycle);
                held[start..end].iter_mut().for_each(|held| *held += 1);
            }
        }
    }

    #[test]
    fn a_bus_keeps_a_fractional_rate() {
        // 64 bytes take 2.5 cycles, so the 101st line starts at cycle 250.
        let mut bus = Bus::new(128, 5);
        let last = (0..=100).map(|_| bus.transfer(64, 0, 0)).max();
        assert_eq!(last, Some(250));
    }
}
