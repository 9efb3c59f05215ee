//! Everything about a block that can be worked out once: its µops, its layout for fetch, and its counts.

use std::sync::Arc;

use super::backend::Op;
use super::dataflow::Dataflow;
use super::frontend::{Layout, Segment, WindowNumbers};
use super::memory::Requester;
use super::predict::{Exit, Verdict};
use super::sites::Site;
use super::tuned::rarely;
use crate::config::{CoreModel, Parameters};
use crate::trace::{Block, BlockId, Span};
use crate::x86::{DecodedBlock, UopKind};

/// In this order, so that what each step reads lies in few of the host's lines.
#[repr(C)]
pub struct Plan {
    pub id: BlockId,
    pub first_site: Site,
    /// The block's, kept at hand.
    pub ends_with_spans: bool,
    pub leaves_stack_offset: Option<bool>,
    pub layout: Layout,
    pub ops: Box<[Op]>,
    pub exit: Exit,
    pub dataflow: Dataflow,
    pub block: Arc<Block>,
    pub census: Census,
}

impl Plan {
    pub fn new(
        id: BlockId,
        block: Arc<Block>,
        first_site: Site,
        decoded: &DecodedBlock,
        machine: &Parameters,
        windows: &mut WindowNumbers,
    ) -> Self {
        let layout = Layout::new(&block, decoded, machine, windows);
        let last = layout.instructions.last().map_or(0, |instruction| instruction.start);
        let exit = Exit {
            entry: block.address,
            branch: block.branch,
            address: block.address.wrapping_add(last.into()),
            fall_through: block.end(),
        };
        Self {
            id,
            first_site,
            exit,
            ops: Op::lay_out(&block, first_site, decoded, &layout, machine),
            dataflow: Dataflow::new(decoded, machine),
            leaves_stack_offset: decoded.leaves_stack_offset,
            ends_with_spans: block.ends_with_spans,
            census: Census::new(&block, decoded),
            layout,
            block,
        }
    }

    pub fn instructions(&self) -> usize {
        self.layout.instructions.len()
    }

    #[inline]
    pub fn first_site_of(&self, segment: &Segment) -> Site {
        self.first_site + segment.first_instruction
    }

    /// For each instruction, the slots that it issues on every run.
    pub fn base_slots(&self, model: CoreModel) -> Vec<u64> {
        let mut slots = vec![0; self.instructions()];
        if model == CoreModel::InOrder {
            self.layout.ops.iter().for_each(|op| slots[op.instruction as usize] += 1);
        }
        self.ops.iter().for_each(|op| slots[(op.site - self.first_site) as usize] += u64::from(op.issues));
        slots
    }

    pub fn last_site(&self) -> Site {
        self.first_site + self.instructions() as Site - 1
    }

    #[inline]
    pub fn requester(&self, instruction: usize) -> Requester {
        let offset = self.layout.instructions[instruction].start;
        Requester {
            instruction: (self.block.address as u32).wrapping_add(offset),
            site: self.first_site + instruction as Site,
        }
    }
}

/// One execution of a block.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub plan: &'a Plan,
    /// One for each of the block's accesses, and then its spans.
    pub addresses: &'a [u64],
    pub verdict: Verdict,
}

impl<'a> Step<'a> {
    /// Takes the step's operands from the front of `operands`.
    #[inline(always)]
    pub fn take(plans: &'a [Arc<Plan>], id: BlockId, verdict: Verdict, operands: &mut &'a [u64]) -> Self {
        let plan = &*plans[id as usize];
        let mut count = plan.layout.accesses.len();
        if plan.ends_with_spans {
            rarely();
            count = plan.block.operand_count(operands);
        }
        let addresses;
        (addresses, *operands) = operands.split_at(count);
        Self { plan, addresses, verdict }
    }

    #[inline(always)]
    pub fn spans(&self) -> impl Iterator<Item = Span> + use<'a> {
        self.plan.block.spans(self.addresses)
    }
}

/// What each execution of a block adds up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub macro_fused: u32,
    /// Unfused µops that need a port.
    pub executed_uops: u32,
    pub memory_instructions: u32,
    pub loads: u32,
    pub stores: u32,
    pub divides: u32,
    pub divider_cycles: u32,
    pub default_timings: u32,
    pub float_instructions: u32,
    pub x87_instructions: u32,
    /// A double counts as two singles.
    pub weighted_flops: u32,
}

impl Census {
    fn new(block: &Block, decoded: &DecodedBlock) -> Self {
        let memory_instructions =
            block.instructions.iter().filter(|instruction| instruction.accesses > 0).count();
        let mut census = Self {
            memory_instructions: memory_instructions as u32 + u32::from(block.ends_with_spans),
            ..Self::default()
        };
        for op in &decoded.ops {
            census.macro_fused += u32::from(op.fused_pair);
            census.default_timings += u32::from(op.default_timing);
            census.weighted_flops += u32::from(op.work.single_flops) + 2 * u32::from(op.work.double_flops);
            census.x87_instructions += u32::from(op.work.x87);
            census.float_instructions +=
                u32::from(!op.work.x87 && op.work.single_flops | op.work.double_flops != 0);
        }
        for uop in &decoded.uops {
            census.executed_uops += u32::from(uop.ports.0 != 0);
            match uop.kind {
                UopKind::Load { .. } => census.loads += 1,
                UopKind::StoreData { .. } => census.stores += 1,
                UopKind::Divide { busy, .. } => {
                    census.divides += 1;
                    census.divider_cycles += u32::from(busy);
                }
                _ => {}
            }
        }
        census
    }
}
