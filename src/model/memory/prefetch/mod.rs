//! Hardware prefetchers. Each watches the accesses to one cache and names lines to bring in.

mod buffers;
mod neighbours;
mod stream;
mod stride;

pub use buffers::StreamBuffers;
use stride::Stride;

use crate::component::{CacheAccess, CacheShape, Prefetcher};
use crate::config::{self, Paging, Prefetcher as Kind};
use crate::model::tags::Divisor;

/// A prefetcher's place in its cache's list of them.
pub type Source = u8;

/// How far prefetches may go from the access that starts them.
#[derive(Clone, Copy, Debug)]
struct Reach {
    line: Divisor,
    /// The address bits that a prefetch must leave as they are.
    page_mask: u64,
}

impl Reach {
    fn line_at(self, address: u64, bytes: i64) -> Option<u64> {
        let target =
            address.checked_add_signed(bytes).filter(|target| (target ^ address) & self.page_mask == 0);
        target.map(|target| self.line.quotient(target))
    }
}

/// Lines that prefetchers have asked for. Lower levels push theirs on top while a higher one works.
#[derive(Default)]
pub struct Wanted {
    pub lines: Vec<u64>,
    pub sources: Vec<Source>,
}

impl Wanted {
    #[inline(always)]
    fn ask(&mut self, prefetcher: &mut (impl Prefetcher + ?Sized), source: Source, access: &CacheAccess) {
        prefetcher.observe(access, &mut self.lines);
        if self.lines.len() > self.sources.len() {
            self.sources.resize(self.lines.len(), source);
        }
    }
}

config::prefetcher_builder!(build);

struct Listed {
    prefetcher: Box<dyn Prefetcher>,
    source: Source,
    needs_hits: bool,
}

/// Those of one cache.
pub struct Prefetchers {
    /// Apart, since it sees just the hits of the instructions that it follows.
    stride: Option<(Stride, Source)>,
    others: Vec<Listed>,
    needs_hits: bool,
    /// These keep their lines outside the cache.
    pub buffers: Option<Box<StreamBuffers>>,
}

impl Prefetchers {
    pub fn new(cache: &config::Cache, paging: &Paging) -> Self {
        let page_mask = if cache.prefetch_across_pages { 0 } else { !(paging.page.0 - 1) };
        let reach = Reach { line: Divisor::new(cache.line.0), page_mask };
        let (mut stride, mut buffers, mut others) = (None, None, Vec::new());
        let mut kinds: Vec<_> = cache.prefetcher.0.iter().zip(0..).collect();
        // However they are listed, those that see furthest have the first call on the miss buffers.
        kinds.sort_by_key(|(kind, _)| (**kind != Kind::Stream, **kind != Kind::NextLine));
        for (kind, source) in kinds {
            let mut list = |prefetcher: Box<dyn Prefetcher>| {
                others.push(Listed { needs_hits: prefetcher.needs_hits(), prefetcher, source });
            };
            match *kind {
                Kind::Stride => stride = Some((Stride::new(cache, reach), source)),
                Kind::StreamBuffers => buffers = Some(Box::new(StreamBuffers::new(cache, source))),
                Kind::Plugin => {
                    let (lines, ways) = ((cache.size.0 / cache.line.0) as usize, cache.ways as usize);
                    let shape = CacheShape { sets: lines / ways, ways, line_size: cache.line.0 };
                    list(cache.plugins.new_prefetcher(shape));
                }
                other => build(other, cache, reach).into_iter().for_each(list),
            }
        }
        Self { stride, needs_hits: others.iter().any(|listed| listed.needs_hits), others, buffers }
    }

    pub fn is_empty(&self) -> bool {
        self.stride.is_none() && self.others.is_empty() && self.buffers.is_none()
    }

    pub fn need_all_hits(&self) -> bool {
        self.needs_hits || self.buffers.is_some()
    }

    pub fn ignore_plain_hits(&self) -> bool {
        !self.need_all_hits() && self.stride.is_none()
    }

    /// Shows them a hit on a line that has been used before. If it may start prefetches, it has still to be observed.
    #[inline(always)]
    pub fn react_to_hit(&mut self, instruction: u32, address: u64, trains: bool) -> bool {
        let Some((stride, _)) = &mut self.stride else { return false };
        stride.follows(instruction) && trains && stride.continues(instruction, address)
    }

    #[inline(always)]
    pub fn observe(&mut self, access: &CacheAccess, wanted: &mut Wanted) {
        if let Some((stride, source)) = &mut self.stride {
            wanted.ask(stride, *source, access);
        }
        if access.is_fresh() || self.needs_hits {
            for listed in self.others.iter_mut().filter(|listed| access.is_fresh() || listed.needs_hits) {
                wanted.ask(listed.prefetcher.as_mut(), listed.source, access);
            }
        }
    }
}
