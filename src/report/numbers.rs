//! Figures as people read them.

pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// To the nearest whole number.
pub fn count(value: f64) -> String {
    grouped(value.round() as u64)
}

/// About three significant digits, never with an exponent.
pub fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..0.005 => "under 0.01".into(),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value),
    }
}

/// In at most five characters: `9999`, `12.3K`, `456M`.
pub fn compact(count: u64) -> String {
    let mut value = count as f64;
    for unit in ["K", "M", "G", "T", "P", "E"].into_iter().filter(|_| count >= 10_000) {
        value /= 1000.0;
        if value < 999.5 {
            return rounded(value) + unit;
        }
    }
    count.to_string()
}

/// Never rounds to "none" or "all" a share that is neither.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".into(),
        percent if (99.95..100.0).contains(&percent) => ">99.9%".into(),
        percent => format!("{percent:.1}%"),
    }
}

/// With the two decimals that exercises ask for.
pub fn fine_percent(share: f64) -> String {
    if share > 0.0 && share < 0.00005 { "<0.01%".into() } else { format!("{:.2}%", 100.0 * share) }
}

pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", rounded(seconds / scale))
}

pub fn size(bytes: u64) -> String {
    let power = bytes.max(1).ilog(1024);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    let amount = if power == 0 { grouped(bytes) } else { rounded(bytes as f64 / 1024f64.powi(power as i32)) };
    format!("{amount} {unit}")
}

/// A bar that is `width` characters long at a share of 1.
pub fn bar(share: f64, width: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * width as f64 * 8.0).round() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
