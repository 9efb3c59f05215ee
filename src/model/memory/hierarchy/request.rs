//! What a level of cache is asked, and what it answers.

use crate::component::CacheAccessKind;
use crate::model::Cycle;
use crate::model::memory::counts::Column;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Load,
    Store,
    Fetch,
    Walk,
    /// A read that starts no prefetch.
    Misc,
    /// For a prefetcher of data, or a prefetch instruction.
    Prefetch,
    CodePrefetch,
}

impl Purpose {
    /// The purposes before this are demands.
    pub const DEMANDS: usize = Self::Prefetch as usize;

    pub(super) fn is_demand(self) -> bool {
        (self as usize) < Self::DEMANDS
    }

    #[inline(always)]
    pub(super) fn kind(self) -> CacheAccessKind {
        match self {
            Self::Load => CacheAccessKind::Load,
            Self::Store => CacheAccessKind::Store,
            Self::Fetch => CacheAccessKind::Fetch,
            Self::Walk | Self::Misc => CacheAccessKind::Other,
            Self::Prefetch | Self::CodePrefetch => CacheAccessKind::Prefetch,
        }
    }

    /// Of the reads that it causes.
    #[inline(always)]
    pub(super) fn column(self) -> Column {
        match self {
            Self::Load | Self::Store | Self::Prefetch => Column::Read,
            Self::Fetch | Self::CodePrefetch => Column::Fetch,
            Self::Walk | Self::Misc => Column::Other,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub purpose: Purpose,
    pub address: u64,
    /// The low bits of the address of the instruction that asks.
    pub instruction: u32,
    /// When it asks. An untimed request changes what the caches hold, and takes no buffer or bus.
    pub time: Option<Cycle>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reply {
    pub ready: Cycle,
    /// The depth of the first level that had the line, or had already asked for it.
    pub found: u8,
    /// The depth that the data really waited for.
    pub origin: u8,
    /// This is the line's first use since it came into the level that was asked.
    pub fresh: bool,
    /// The cycles that it waited for a miss buffer at the level that was asked.
    pub queued: u32,
    /// A victim level gave up a dirty line.
    pub(super) dirty: bool,
}
