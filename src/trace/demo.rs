//! The sample traces, built in so that they need neither the repository nor a recorder.

use std::path::Path;

use super::TraceError;

pub const PREFIX: &str = "demo:";

pub const DEMOS: [(&str, &[u8]); 4] = [
    ("mixed", include_bytes!("../../traces/mixed.bin")),
    ("memory", include_bytes!("../../traces/memory.bin")),
    ("branches", include_bytes!("../../traces/branches.bin")),
    ("frontend", include_bytes!("../../traces/frontend.bin")),
];

/// The trace that a path such as `demo:mixed` names, unless a file has that name.
pub fn find(path: &Path) -> Result<Option<&'static [u8]>, TraceError> {
    let wanted = path.to_str().and_then(|path| path.strip_prefix(PREFIX)).filter(|_| !path.exists());
    let Some(wanted) = wanted else { return Ok(None) };
    let (_, bytes) =
        DEMOS.into_iter().find(|demo| demo.0 == wanted).ok_or_else(|| TraceError::Unsupported {
            name: path.display().to_string(),
            cause: format!("there is no such demo; there are {}", DEMOS.map(|demo| demo.0).join(", ")),
        })?;
    Ok(Some(bytes))
}
