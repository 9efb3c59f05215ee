//! One machine at work on a trace: it takes prepared excerpts, and warms or measures each stretch.

use std::num::NonZeroU64;
use std::sync::Arc;

use super::frontend::Fetch;
use super::in_order::InOrder;
use super::memory::Memory;
use super::mode::{Detailed, Plain, Rerun};
use super::out_of_order::OutOfOrder;
use super::pipeline::InstructionWindow;
use super::plan::{Plan, Step};
use super::prepare::Prepared;
use super::steps::Steps;
use super::tally::{Checkpoint, Exits, Tally};
use super::timed::{Surroundings, Timed};
use super::tuned::tuned;
use super::{Cause, Cycle, Ideal, functional};
use crate::config::{CoreModel, Parameters, PortBinding};
use crate::trace::{Phase, Record};

/// What to record beyond the totals. None of it changes the timing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Watch {
    /// Of the tally, only the instructions and the total of the slots will be read.
    pub only_cycles: bool,
    pub by_site: bool,
    /// Instructions between checkpoints.
    pub interval: Option<NonZeroU64>,
    /// On reaching so many, every other checkpoint is dropped and the interval doubles.
    pub most_checkpoints: Option<usize>,
    /// Keeps [`Engine::retirements`].
    pub retirements: bool,
    /// Fills [`Tally::pipeline`].
    pub pipeline: Option<InstructionWindow>,
    /// Keeps [`Tally::traffic`].
    pub traffic: bool,
}

impl Watch {
    fn is_by_site(self) -> bool {
        self.by_site || self.pipeline.is_some()
    }
}

/// The functional core has no state of its own.
fn timed_core(machine: &Parameters, ideal: Ideal, watch: Watch) -> Option<Box<dyn Timed>> {
    let is_plain = ideal == Ideal::default() && !watch.is_by_site();
    Some(match (machine.core.model, machine.core.port_binding) {
        (CoreModel::Functional, _) => return None,
        (CoreModel::InOrder, _) => Box::new(InOrder::new(machine, ideal)),
        _ if watch.only_cycles => Box::new(OutOfOrder::<Rerun>::new(machine, ideal)),
        (_, PortBinding::Rename) if is_plain => Box::new(OutOfOrder::<Plain<true>>::new(machine, ideal)),
        (_, PortBinding::Dispatch) if is_plain => Box::new(OutOfOrder::<Plain<false>>::new(machine, ideal)),
        _ => Box::new(OutOfOrder::<Detailed>::new(machine, ideal)),
    })
}

pub struct Engine {
    machine: Parameters,
    watch: Watch,
    core: Option<Box<dyn Timed>>,
    around: Surroundings,
    plans: Vec<Arc<Plan>>,
    /// For each plan, in a trace of records.
    records: Vec<Record>,
    phase: Phase,
    next_checkpoint: u64,
    retirements: Vec<Cycle>,
}

impl Engine {
    pub fn new(machine: &Parameters, ideal: Ideal, watch: Watch) -> Self {
        let mut engine = Self {
            machine: machine.clone(),
            watch,
            core: timed_core(machine, ideal, watch),
            around: Surroundings {
                fetch: Fetch::new(machine),
                memory: Memory::new(machine, ideal),
                tally: Tally::default(),
                ideal,
                last_block: None,
                next_observation: 0,
            },
            plans: Vec::new(),
            records: Vec::new(),
            phase: Phase::Warm,
            next_checkpoint: 0,
            retirements: Vec::new(),
        };
        engine.restart(false);
        engine
    }

    /// For an engine that has only warmed so far. Warming has no time, and so is the same whatever is ideal.
    pub fn set_ideal(&mut self, ideal: Ideal) {
        (self.around.ideal, self.core) = (ideal, timed_core(&self.machine, ideal, self.watch));
        self.around.memory.set_ideal(ideal);
        self.restart(false);
    }

    pub fn memory(&mut self) -> &mut Memory {
        &mut self.around.memory
    }

    /// When each measured step of the last excerpt retired, if that is watched.
    pub fn retirements(&self) -> &[Cycle] {
        &self.retirements
    }

    /// When the newest instruction retires.
    pub fn last_retire(&self) -> Cycle {
        self.core.as_ref().map_or(0, |core| core.last_retire())
    }

    pub fn run(&mut self, prepared: &Prepared) {
        self.retirements.clear();
        let mut plans = std::mem::take(&mut self.plans);
        plans.extend_from_slice(&prepared.new_plans);
        self.records.extend(prepared.new_plans.iter().filter_map(|plan| plan.block.record()));
        let mut steps = Steps::new(&plans, &prepared.excerpt, &prepared.verdicts);
        for stretch in &prepared.excerpt.stretches {
            if stretch.restarts {
                self.restart(false);
            }
            self.around.tally.exits.resize(plans.len(), Exits::default());
            self.enter(stretch.phase);
            steps.allow(stretch.steps);
            match stretch.phase {
                _ if !self.records.is_empty() => self.replay(&mut steps),
                Phase::Warm => self.warm(&mut steps),
                Phase::Measure => self.measure(&mut steps),
            }
            if stretch.ends_region {
                self.enter(Phase::Warm);
            }
        }
        self.plans = plans;
    }

    /// Records have no time, whatever the core.
    fn replay(&mut self, steps: &mut Steps) {
        let (ids, verdicts, operands) = steps.take_records();
        if self.phase == Phase::Measure {
            ids.iter()
                .zip(verdicts)
                .for_each(|(&id, &verdict)| self.around.tally.exits[id as usize].add(verdict));
            self.around.tally.instructions += ids.len() as u64;
        }
        let records = &self.records[..];
        tuned(
            &mut self.around.memory,
            #[inline(always)]
            |memory| {
                for (&id, &address) in ids.iter().zip(operands) {
                    if let Record::Reference(reference) = &records[id as usize] {
                        memory.reference(reference, address);
                    }
                }
            },
        );
    }

    fn warm(&mut self, steps: &mut Steps) {
        tuned(
            &mut self.around,
            #[inline(always)]
            |Surroundings { fetch, memory, .. }| {
                steps.run(
                    #[inline(always)]
                    |step| {
                        functional::run(&step, fetch, memory);
                        true
                    },
                );
            },
        );
    }

    fn measure(&mut self, steps: &mut Steps) {
        while !steps.is_done() {
            match &mut self.core {
                Some(core) => core.run(steps, &mut self.around),
                None => self.count(steps),
            }
            self.around.last_block = steps.last_block();
            if self.around.tally.instructions >= self.around.next_observation {
                self.observe(&steps.last());
            }
        }
    }

    fn count(&mut self, steps: &mut Steps) {
        tuned(
            &mut self.around,
            #[inline(always)]
            |Surroundings { fetch, memory, tally, next_observation, .. }| {
                steps.run(
                    #[inline(always)]
                    |step| {
                        tally.count_exit(&step);
                        tally.instructions += step.plan.instructions() as u64;
                        functional::run(&step, fetch, memory);
                        tally.instructions < *next_observation
                    },
                );
            },
        );
    }

    /// The slots charged so far, by cause.
    pub fn slots(&self) -> [u64; Cause::COUNT] {
        self.core.as_ref().map_or([0; _], |core| core.slots())
    }

    #[cold]
    fn observe(&mut self, step: &Step) {
        if self.watch.traffic {
            self.around
                .tally
                .traffic
                .follow(step, &self.around.memory.cache_counts()[..self.machine.caches.levels.len()]);
        }
        if self.watch.retirements {
            self.retirements.push(self.last_retire());
        }
        if self.around.tally.instructions >= self.next_checkpoint {
            let checkpoint = Checkpoint { instructions: self.around.tally.instructions, slots: self.slots() };
            self.around.tally.timeline.push(checkpoint);
            if Some(self.around.tally.timeline.len()) == self.watch.most_checkpoints {
                self.around.tally.timeline =
                    self.around.tally.timeline.drain(..).skip(1).step_by(2).collect();
                self.watch.interval =
                    self.watch.interval.map(|interval| interval.saturating_add(interval.get()));
            }
            self.schedule_checkpoint();
        }
    }

    fn schedule_checkpoint(&mut self) {
        let after = |interval: NonZeroU64| {
            (self.around.tally.instructions / interval + 1).saturating_mul(interval.get())
        };
        self.next_checkpoint = self.watch.interval.map_or(u64::MAX, after);
        self.around.next_observation =
            if self.watch.retirements || self.watch.traffic { 0 } else { self.next_checkpoint };
    }

    fn enter(&mut self, phase: Phase) {
        if std::mem::replace(&mut self.phase, phase) == phase {
            return;
        }
        self.around.memory.swap_counts(&mut self.around.tally.memory);
        self.around.memory.set_measuring(phase == Phase::Measure);
        std::mem::swap(&mut self.around.fetch.counts, &mut self.around.tally.delivery);
        if phase == Phase::Warm {
            self.around.last_block = None;
            self.around.tally.traffic.pause();
            self.core.iter_mut().for_each(|core| core.drain());
            let slots = self.slots().iter().sum();
            self.around.tally.regions.close(self.around.tally.instructions, slots);
        }
    }

    /// Ends the measurement, and starts another with the caches as they are.
    pub fn take_tally(&mut self) -> Tally {
        self.restart(true)
    }

    fn restart(&mut self, is_final: bool) -> Tally {
        self.enter(Phase::Warm);
        self.around.memory.close(&mut self.around.tally.memory, is_final);
        let fresh = Tally::new(&self.machine, self.watch.is_by_site());
        let mut tally = std::mem::replace(&mut self.around.tally, fresh);
        if let Some(core) = &mut self.core {
            core.hand_over(&mut tally, &mut self.around.tally, self.watch.pipeline);
        }
        tally.plans = self.plans.clone();
        self.schedule_checkpoint();
        tally
    }
}
