//! Branch prediction. Predictors learn at once, and never see a wrong path, so nothing here depends on time:
//! one pass serves every run of the same machine.

mod btb;
mod counters;
mod fixed;
mod gshare;
mod history;
mod indirect;
mod local;
mod perceptron;
mod plugged;
mod return_stack;
mod route;
mod tage;
mod tage_sc_l;
mod targets;
#[cfg(test)]
mod tests;
mod tournament;

pub use route::{Exit, Route};
use targets::Targets;

use crate::config::{self, Branch, Predictor};
use crate::trace::Block;

/// Predicts whether conditional branches are taken.
trait Direction: Send + Sync {
    fn predict_and_train(&mut self, branch: u64, taken: bool) -> bool;

    /// Sees every taken branch, of any kind. The target is 0 where the trace has none.
    fn follow_taken(&mut self, _branch: u64, _target: u64) {}

    /// Sees each block before it first runs.
    fn meet(&mut self, _block: &Block) {}

    /// Every table and register that hardware would need.
    fn storage_bits(&self) -> u64 {
        0
    }

    /// Here so that each predictor is inlined into a loop of its own.
    fn judge(&mut self, targets: &mut Targets, route: Route, verdicts: &mut [Verdict]) {
        route.predict(self, targets, verdicts);
    }
}

config::predictor_builder!(build);

/// `None` for the perfect predictor.
fn direction(branch: &Branch) -> Option<Box<dyn Direction>> {
    build(branch.predictor, branch)
}

/// The direction predictor's size, without the BTB or the return stack. It needs no run.
pub fn predictor_storage_bits(branch: &Branch) -> Option<u64> {
    match branch.predictor {
        Predictor::Plugin => branch.plugins.predictor_storage_bits(),
        _ => direction(branch).map(|direction| direction.storage_bits()),
    }
}

/// How fetch got from the end of a block to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    FallThrough,
    Taken,
    /// Predicted by the slow level of the BTB.
    TakenSlowly,
    /// The BTB missed, and the decoders found the target.
    Resteered,
    MispredictedTaken,
    MispredictedFallThrough,
}

impl Verdict {
    pub const COUNT: usize = Self::MispredictedFallThrough as usize + 1;

    pub fn is_taken(self) -> bool {
        !matches!(self, Self::FallThrough | Self::MispredictedFallThrough)
    }

    pub fn is_mispredict(self) -> bool {
        matches!(self, Self::MispredictedTaken | Self::MispredictedFallThrough)
    }

    /// The same transfer, had it been predicted.
    pub fn predicted(self) -> Self {
        match self {
            Self::Resteered | Self::MispredictedTaken => Self::Taken,
            Self::MispredictedFallThrough => Self::FallThrough,
            predicted => predicted,
        }
    }
}

pub struct BranchUnit {
    /// `None` for the perfect predictor, which knows targets too.
    direction: Option<Box<dyn Direction>>,
    targets: Targets,
}

impl BranchUnit {
    pub fn new(branch: &Branch) -> Self {
        Self { direction: direction(branch), targets: Targets::new(branch) }
    }

    /// Shows the predictor a block that is new.
    pub fn meet(&mut self, block: &Block) {
        if let Some(direction) = &mut self.direction {
            direction.meet(block);
        }
    }

    /// Predicts the way out of each block of the route, and learns where execution went on.
    pub fn judge(&mut self, route: Route, verdicts: &mut [Verdict]) {
        match &mut self.direction {
            Some(direction) => direction.judge(&mut self.targets, route, verdicts),
            None => route.judge(verdicts, Exit::unpredicted),
        }
    }

    /// Predicts a conditional branch whose target is unknown, and learns its outcome.
    pub fn judge_outcome(&mut self, branch: u64, taken: bool) -> Verdict {
        let mut was_right = true;
        if let Some(direction) = &mut self.direction {
            was_right = direction.predict_and_train(branch, taken) == taken;
            if taken {
                direction.follow_taken(branch, 0);
            }
        }
        match (was_right, taken) {
            (true, true) => Verdict::Taken,
            (true, false) => Verdict::FallThrough,
            (false, true) => Verdict::MispredictedTaken,
            (false, false) => Verdict::MispredictedFallThrough,
        }
    }
}
