//! When each register's value is ready.

use super::stamp::Stamp;
use crate::model::ring::Below;
use crate::x86::{Register, Uop};

type Index = Below<{ Register::COUNT }>;

/// The registers that a µop reads and writes.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    sources: [Index; 4],
    results: [Index; 3],
}

impl Operands {
    pub fn new(uop: &Uop) -> Self {
        let index = |register: Register| Index::wrapping(register.0);
        let mut sources = uop.sources;
        sources.sort_by_key(|&source| source == Register::NO_SOURCE);
        Self { sources: sources.map(index), results: uop.results.map(index) }
    }

    pub fn sources(&self) -> [Register; 4] {
        self.sources.map(|source| Register(source.get() as u16))
    }

    pub fn results(&self) -> [Register; 3] {
        self.results.map(|result| Register(result.get() as u16))
    }
}

pub struct Registers([Stamp; Register::COUNT]);

impl Default for Registers {
    fn default() -> Self {
        Self([Stamp::default(); _])
    }
}

impl Registers {
    #[inline(always)]
    pub fn last_source(&self, operands: &Operands) -> Stamp {
        let source = |index: usize| self.0[operands.sources[index].get()];
        let last = source(0).max(source(1));
        let has_more = operands.sources[2].get() != usize::from(Register::NO_SOURCE.0);
        if has_more { last.max(source(2)).max(source(3)) } else { last }
    }

    pub fn first_result(&self, operands: &Operands) -> Stamp {
        self.0[operands.results[0].get()]
    }

    #[inline(always)]
    pub fn write(&mut self, operands: &Operands, stamp: Stamp) {
        for result in &operands.results {
            self.0[result.get()] = stamp;
        }
    }
}
