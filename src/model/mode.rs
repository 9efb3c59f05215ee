//! The out-of-order core is compiled once for each way in which it is run, so that none pays for what another needs.
//! All give the same times.

use super::{Cause, Ideal};
use crate::config::PortBinding;

pub trait Mode: Send + 'static {
    /// If not, it charges every slot to the base and counts no events.
    const EXPLAINS: bool;
    /// Whether it can keep its books by instruction.
    const BY_SITE: bool;
    const CAN_BE_IDEAL: bool;
    /// The only one that it serves, unless it serves all.
    const BINDING: Option<PortBinding> = None;

    #[inline(always)]
    fn is_ideal(ideal: Ideal, cause: Cause) -> bool {
        Self::CAN_BE_IDEAL && ideal.has(cause)
    }
}

/// The real machine, and its totals. Ports are bound at rename, or else at dispatch.
pub struct Plain<const BINDS_AT_RENAME: bool>;
/// A profile, a pipeline view or a kernel.
pub struct Detailed;
/// A what-if rerun, of which only the cycles are wanted.
pub struct Rerun;

impl<const BINDS_AT_RENAME: bool> Mode for Plain<BINDS_AT_RENAME> {
    const EXPLAINS: bool = true;
    const BY_SITE: bool = false;
    const CAN_BE_IDEAL: bool = false;
    const BINDING: Option<PortBinding> =
        Some(if BINDS_AT_RENAME { PortBinding::Rename } else { PortBinding::Dispatch });
}

impl Mode for Detailed {
    const EXPLAINS: bool = true;
    const BY_SITE: bool = true;
    const CAN_BE_IDEAL: bool = true;
}

impl Mode for Rerun {
    const EXPLAINS: bool = false;
    const BY_SITE: bool = false;
    const CAN_BE_IDEAL: bool = true;
}
