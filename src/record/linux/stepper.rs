//! Records by stopping the thread after every instruction. It is slow and plain, and the translator's oracle.

use std::cell::RefCell;
use std::rc::Rc;

use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use nix::libc::{c_int, sock_filter};
use nix::sys::ptrace;
use nix::unistd::Pid;

use super::code::{self, Code};
use super::emulate;
use super::failure::{Failure, Result};
use super::follower::{self, Follower, Last, Registers, Stop};
use super::memory::Memory;
use super::output::Output;
use super::spans::{self, Values};
use super::sys::Resume;
use super::vectors::Vectors;
use crate::record::CpuidLevel;
use crate::trace::accesses::{Accesses, SpanShape, accesses};

pub struct Stepper {
    thread: Pid,
    cpuid: Option<CpuidLevel>,
    memory: Rc<RefCell<Memory>>,
    block: Option<OpenBlock>,
    next: Next,
    /// The signal being delivered, and the registers before it.
    delivery: Option<(c_int, Registers)>,
}

struct OpenBlock {
    code: Code,
    instructions: Vec<Instruction>,
    done: usize,
    operands: Vec<u64>,
}

/// What the coming step will do.
enum Next {
    Instruction(Box<Pending>),
    /// Run an interrupted system call again, which counts only once.
    Restart,
    /// Fault, because there is no valid instruction at this address.
    Fault(u64),
}

struct Pending {
    instruction: Instruction,
    accesses: Accesses,
    registers: Registers,
    vectors: Option<Vectors>,
}

impl Values for (&Pending, &Registers) {
    fn before(&self, register: Register, word: usize) -> u64 {
        match &self.0.vectors {
            Some(vectors) if !register.is_gpr() && !register.is_segment_register() => {
                vectors.word(register, word)
            }
            _ => *follower::register(&mut { self.0.registers }, register),
        }
    }

    fn after(&self, register: Register) -> u64 {
        *follower::register(&mut { *self.1 }, register)
    }
}

impl Stepper {
    fn new(
        thread: Pid,
        cpuid: Option<CpuidLevel>,
        memory: Rc<RefCell<Memory>>,
        output: &mut Output,
    ) -> Result<Self> {
        let mut stepper = Self { thread, cpuid, memory, block: None, next: Next::Restart, delivery: None };
        stepper.prepare(ptrace::getregs(thread)?, output)?;
        Ok(stepper)
    }

    /// Looks at the instruction that is about to run.
    fn prepare(&mut self, mut registers: Registers, output: &mut Output) -> Result<()> {
        if follower::will_restart(&registers) {
            self.next = Next::Restart;
            return Ok(());
        }
        loop {
            if self.block.is_none() {
                let code = self.memory.borrow_mut().code(registers.rip)?;
                self.block = code.map(|code| OpenBlock {
                    instructions: code.instructions(),
                    code,
                    done: 0,
                    operands: Vec::new(),
                });
            }
            let Some(block) = &self.block else {
                self.next = Next::Fault(registers.rip);
                return Ok(());
            };
            let instruction = block.instructions[block.done];
            let accesses = accesses(&instruction);
            let reads_vectors = matches!(accesses, Accesses::Spans(shape, _) if shape != SpanShape::Repeated);
            let vectors = reads_vectors.then(|| Vectors::of(self.thread)).transpose()?;
            self.next = Next::Instruction(Box::new(Pending { instruction, accesses, registers, vectors }));
            if !emulate::is_emulated(&instruction, self.cpuid) {
                return Ok(());
            }
            emulate::run(&instruction, self.cpuid, &mut registers);
            ptrace::setregs(self.thread, registers)?;
            self.retire(&registers, output);
        }
    }

    /// Records the pending instruction, which left these registers.
    fn retire(&mut self, after: &Registers, output: &mut Output) {
        let next = std::mem::replace(&mut self.next, Next::Restart);
        let (Next::Instruction(pending), Some(block)) = (next, &mut self.block) else { return };
        spans::append_operands(&pending.accesses, &(&*pending, after), &mut block.operands);
        block.done += 1;
        if block.done == block.instructions.len() {
            self.close_block(output);
        }
        if pending.instruction.mnemonic() == Mnemonic::Syscall {
            self.memory.borrow_mut().forget(&(0..u64::MAX));
        }
        if let Some(marker) = code::marker(&pending.instruction) {
            output.marker(marker);
        }
    }

    fn close_block(&mut self, output: &mut Output) {
        if let Some(block) = self.block.take().filter(|block| block.done > 0) {
            let id = output.block(&block.code, &block.instructions[..block.done]);
            output.step(id, |operands| operands.extend(block.operands));
        }
    }

    /// Ends the block where a handler or death interrupted it.
    fn interrupt(&mut self, registers: &Registers, output: &mut Output) {
        if let Next::Instruction(pending) = &self.next {
            let repeats = matches!(pending.accesses, Accesses::Spans(SpanShape::Repeated, _));
            if registers.rip != pending.registers.rip || repeats && registers.rcx != pending.registers.rcx {
                self.retire(registers, output);
            }
        }
        self.close_block(output);
    }

    fn stepped(&mut self, registers: Registers, output: &mut Output) -> Result<()> {
        match &self.next {
            Next::Fault(address) => return Err(Failure::unknown_instruction(*address)),
            // A string instruction stops after each element, and a gather may stop at a page fault.
            Next::Instruction(pending)
                if registers.rip == pending.registers.rip
                    && matches!(pending.accesses, Accesses::Spans(..)) =>
            {
                return Ok(());
            }
            _ => self.retire(&registers, output),
        }
        self.prepare(registers, output)
    }

    /// Whether the pending instruction raised a signal and is complete, as `int3` is.
    fn has_trapped(&self, registers: &Registers) -> bool {
        matches!(&self.next, Next::Instruction(pending)
            if pending.instruction.flow_control() == FlowControl::Interrupt
                && registers.rip == pending.instruction.next_ip())
    }
}

impl Follower for Stepper {
    fn filter() -> Vec<sock_filter> {
        Vec::new()
    }

    fn start(thread: Pid, cpuid: Option<CpuidLevel>, output: &mut Output) -> Result<Self> {
        Self::new(thread, cpuid, Rc::new(Memory::open(thread)?.into()), output)
    }

    fn adopt(&self, child: Pid, shares_memory: bool, output: &mut Output) -> Result<Self> {
        let memory =
            if shares_memory { Rc::clone(&self.memory) } else { Rc::new(Memory::open(child)?.into()) };
        Self::new(child, self.cpuid, memory, output)
    }

    fn pace(&self) -> Resume {
        Resume::OneStep
    }

    fn stopped(&mut self, stop: Stop, output: &mut Output) -> Result<Resume> {
        let mut registers = ptrace::getregs(self.thread)?;
        match (stop, self.delivery.take()) {
            (Stop::Signal(signal), _) if follower::is_step(self.thread, signal)? => {
                self.stepped(registers, output)?;
            }
            (Stop::Signal(signal), _) => {
                if self.has_trapped(&registers) {
                    self.stepped(registers, output)?;
                }
                self.delivery = Some((signal, registers));
                return follower::deliver(self.thread, signal);
            }
            (_, Some((_, before))) if follower::entered_handler(&before, &registers) => {
                self.interrupt(&before, output);
                self.prepare(registers, output)?;
            }
            (_, Some((signal, _))) => {
                follower::hide_interruption(&mut registers, signal);
                if follower::will_restart(&registers) {
                    ptrace::setregs(self.thread, registers)?;
                    self.close_block(output);
                    self.next = Next::Restart;
                }
            }
            (_, None) => {}
        }
        Ok(Resume::OneStep)
    }

    fn finish(mut self, last: Last, output: &mut Output) -> Result<()> {
        match (last, &self.next) {
            (Last::Exit(registers), _) => self.interrupt(registers, output),
            (Last::Exec, Next::Instruction(pending)) => self.retire(&{ pending.registers }, output),
            _ => self.close_block(output),
        }
        Ok(())
    }
}
