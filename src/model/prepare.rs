//! The work on a trace that does not depend on time: decoding new blocks and predicting branches. It runs ahead
//! of the engines, on a thread of its own, and once for all of them.

use std::sync::Arc;

use super::frontend::WindowNumbers;
use super::plan::Plan;
use super::predict::{BranchUnit, Exit, Route, Verdict};
use super::sites::Site;
use crate::config::Parameters;
use crate::trace::{BlockId, Excerpt, Record};
use crate::x86::{DecodeRules, Decoder, TimingError, TimingTable};

pub struct Prepared {
    pub excerpt: Excerpt,
    /// For the excerpt's new blocks.
    pub new_plans: Vec<Arc<Plan>>,
    /// For each of its steps.
    pub verdicts: Vec<Verdict>,
}

impl Prepared {
    /// What keeping it costs, apart from the plans.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.excerpt.steps[..])
            + size_of_val(&self.excerpt.operands[..])
            + size_of_val(&self.verdicts[..])
    }
}

pub struct Preparer {
    machine: Parameters,
    decoder: Decoder,
    branches: BranchUnit,
    exits: Vec<Exit>,
    /// For each block, in a trace of records.
    records: Vec<Record>,
    next_site: Site,
    windows: WindowNumbers,
    instructions: u64,
}

impl Preparer {
    pub fn new(machine: &Parameters) -> Result<Self, TimingError> {
        let rules = DecodeRules {
            macro_fusion: machine.frontend.macro_fusion,
            micro_fusion: machine.frontend.micro_fusion,
            unlamination: machine.frontend.unlamination,
            zero_idioms: machine.rename.zero_idioms,
            stack_engine: machine.rename.stack_engine,
            stack_sync: machine.rename.stack_sync,
            high_byte_merge: machine.rename.high_byte_merge,
        };
        let table = TimingTable::load(&machine.timings.table, &machine.timings.rows)?;
        Ok(Self::with_decoder(machine, Decoder::new(Arc::new(table), rules)))
    }

    /// One for another trace, which shares this one's timing table.
    pub fn afresh(&self) -> Self {
        Self::with_decoder(&self.machine, self.decoder.clone())
    }

    pub fn decoder(&self) -> &Decoder {
        &self.decoder
    }

    pub fn port_names(&self) -> &[String] {
        self.decoder.port_names()
    }

    fn with_decoder(machine: &Parameters, decoder: Decoder) -> Self {
        Self {
            machine: machine.clone(),
            decoder,
            branches: BranchUnit::new(&machine.branch),
            exits: Vec::new(),
            records: Vec::new(),
            next_site: 0,
            windows: WindowNumbers::default(),
            instructions: 0,
        }
    }

    /// All that have been prepared, to measure or to warm.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    pub fn prepare(&mut self, excerpt: Excerpt) -> Prepared {
        self.instructions += excerpt.instructions;
        let mut new_plans = Vec::with_capacity(excerpt.new_blocks.len());
        for block in &excerpt.new_blocks {
            let decoded = self.decoder.decode(block);
            let plan = Plan::new(
                self.exits.len() as BlockId,
                block.clone(),
                self.next_site,
                &decoded,
                &self.machine,
                &mut self.windows,
            );
            self.next_site += plan.instructions() as Site;
            self.exits.push(plan.exit);
            self.branches.meet(block);
            self.records.extend(block.record());
            new_plans.push(Arc::new(plan));
        }
        let verdicts =
            if self.records.is_empty() { self.judge_exits(&excerpt) } else { self.judge_records(&excerpt) };
        Prepared { excerpt, new_plans, verdicts }
    }

    fn judge_records(&mut self, excerpt: &Excerpt) -> Vec<Verdict> {
        let judge = |&step: &BlockId| match self.records[step as usize] {
            Record::Reference(_) => Verdict::FallThrough,
            Record::Outcome { taken } => {
                self.branches.judge_outcome(self.exits[step as usize].address, taken)
            }
        };
        excerpt.steps.iter().map(judge).collect()
    }

    fn judge_exits(&mut self, excerpt: &Excerpt) -> Vec<Verdict> {
        let mut verdicts = vec![Verdict::FallThrough; excerpt.steps.len()];
        let mut done = 0;
        for stretch in &excerpt.stretches {
            let steps = done..done + stretch.steps;
            done = steps.end;
            let route =
                Route { exits: &self.exits, steps: &excerpt.steps[steps.clone()], end: stretch.next_address };
            self.branches.judge(route, &mut verdicts[steps]);
        }
        verdicts
    }
}
