//! How ops fill the ways of the µop cache.

use super::layout::FetchOp;
use crate::config;

/// The ways that some ops of a window take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    pub ways: u32,
    /// Entries and branches that still fit in the last.
    entries_left: u32,
    branches_left: u32,
}

impl Packing {
    pub fn add(&mut self, op: &FetchOp, rules: &config::UopCache) {
        let entries = if op.microcode_uops > 0 { rules.uops_per_way } else { op.cache_entries.into() };
        if entries > self.entries_left || op.is_branch && self.branches_left == 0 {
            self.ways += 1;
            (self.entries_left, self.branches_left) = (rules.uops_per_way, rules.branches_per_way);
        }
        self.entries_left = if op.ends_way { 0 } else { self.entries_left.saturating_sub(entries) };
        self.branches_left = self.branches_left.saturating_sub(op.is_branch.into());
    }
}
