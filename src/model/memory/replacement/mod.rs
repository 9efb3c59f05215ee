//! Replacement policies. LRU, FIFO and random need no more than a rank for each line, and are part of `tags`.

mod belady;
mod insertion;
mod lfu;
mod plru;
mod rrip;
mod ship;

pub use belady::{Belady, Future};

use crate::component::{CacheAccess, CacheShape, ReplacementPolicy};
use crate::config::{self, Replacement};

config::policy_builder!(build);

pub enum Policy {
    /// The tags choose.
    Ranked,
    Online(Box<dyn ReplacementPolicy>),
    /// It must also be shown the accesses that touch no way.
    Belady(Box<Belady>),
}

impl Policy {
    pub fn new(cache: &config::Cache, shape: CacheShape) -> Self {
        match cache.replacement {
            Replacement::Belady => Self::Belady(Box::new(Belady::new(shape))),
            Replacement::Plugin => Self::Online(cache.plugins.new_replacement(shape)),
            other => build(other, shape).map_or(Self::Ranked, Self::Online),
        }
    }

    #[inline(always)]
    pub fn get(&mut self) -> Option<&mut dyn ReplacementPolicy> {
        match self {
            Self::Ranked => None,
            Self::Online(policy) => Some(policy.as_mut()),
            Self::Belady(policy) => Some(policy.as_mut()),
        }
    }
}

/// A value for each way, indexed by set.
struct Ways<T> {
    values: Vec<T>,
    ways: usize,
}

impl<T: Clone + Default> Ways<T> {
    fn new(shape: CacheShape) -> Self {
        Self { values: vec![T::default(); shape.sets * shape.ways], ways: shape.ways }
    }

    fn of(&mut self, set: usize) -> &mut [T] {
        &mut self.values[set * self.ways..][..self.ways]
    }

    /// The first way with the least value.
    fn least(&mut self, set: usize) -> usize
    where
        T: Ord,
    {
        self.of(set).iter().enumerate().min_by_key(|&(_, value)| value).map_or(0, |(way, _)| way)
    }
}

/// Counts the fills of a bimodal policy, which treats one in 32 differently.
#[derive(Default)]
struct Throttle(u8);

impl Throttle {
    fn fires(&mut self) -> bool {
        self.0 = (self.0 + 1) % 32;
        self.0 == 0
    }
}
