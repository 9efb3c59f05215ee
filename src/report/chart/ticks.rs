//! Round values for an axis, and their names.

use crate::report::numbers::{count, grouped};

/// Forgives the rounding of a value that lies on a tick.
const SLACK: f64 = 1e-9;

const SIZES: [(f64, &str); 5] = [
    (1.0, " B"),
    (1024.0, " KiB"),
    (1_048_576.0, " MiB"),
    (1_073_741_824.0, " GiB"),
    (1_099_511_627_776.0, " TiB"),
];
const THOUSANDS: [(f64, &str); 5] = [(1.0, ""), (1e3, "K"), (1e6, "M"), (1e9, "G"), (1e12, "T")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Plain,
    Whole,
    Bytes,
    Percent,
}

impl Notation {
    pub fn value(self, value: f64) -> String {
        match self {
            Self::Plain | Self::Whole if (1e3..1e15).contains(&value) => count(value),
            _ => self.name(value, value, 4),
        }
    }

    /// The ticks of a linear axis share one multiple, and have as many digits as tell them apart.
    pub fn ticks(self, ticks: &[f64], is_log: bool) -> Vec<String> {
        let largest = ticks.iter().fold(0.0, |largest, tick| tick.abs().max(largest));
        ticks.iter().map(|&tick| self.name(tick, if is_log { tick } else { largest }, 10)).collect()
    }

    fn name(self, value: f64, magnitude: f64, digits: usize) -> String {
        let units: &[_] = match self {
            Self::Percent => return decimal(100.0 * value, digits) + "%",
            Self::Bytes => &SIZES,
            // Powers of two read best in full.
            _ if value == 0.0 || (value.abs() < 1e4 && magnitude.abs() < 1e4) => &[],
            _ if value == magnitude
                && value % 1000.0 != 0.0
                && value.fract() == 0.0
                && value.log2().fract() == 0.0 =>
            {
                return if value < 1e15 { grouped(value as u64) } else { decimal(value, 3) };
            }
            _ if magnitude.abs() >= 1e15 => &[],
            _ => &THOUSANDS,
        };
        let unit = units.iter().rfind(|(size, _)| magnitude.abs() >= *size).or(units.first());
        let (size, unit) = unit.copied().unwrap_or((1.0, ""));
        decimal(value / size, digits) + unit
    }
}

/// To so many significant digits, without trailing zeros.
fn decimal(value: f64, digits: usize) -> String {
    let rounded = |digits: usize| format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let text = match value.abs() {
        0.0 => "0".into(),
        1e-4..1e15 => rounded(digits).to_string(),
        _ => format!("{:e}", rounded(digits.min(4))),
    };
    text.replace('-', "−")
}

/// The axis's ends, and its ticks.
pub fn linear(
    [low, high]: [f64; 2],
    is_fixed: bool,
    most: usize,
    notation: Notation,
) -> ([f64; 2], Vec<f64>) {
    let size = low.abs().max(high.abs());
    let [low, high] = match size {
        ..1e-90 => [0.0, 1.0],
        _ if high - low < 1e-7 * size => [low - 0.1 * size, high + 0.1 * size],
        _ => [low, high],
    };
    let least = (high - low) / most.max(2) as f64;
    let step = match notation {
        Notation::Bytes => least.log2().ceil().exp2().max(1.0),
        _ => {
            let power = 10f64.powf(least.log10().floor());
            let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= least).unwrap_or(10.0) * power;
            if notation == Notation::Whole { step.max(1.0) } else { step }
        }
    };
    let outwards = [(low / step + SLACK).floor() * step, (high / step - SLACK).ceil() * step];
    let ends = if is_fixed { [low, high] } else { outwards };
    let indices = (ends[0] / step - SLACK).ceil() as i64..=(ends[1] / step + SLACK).floor() as i64;
    (ends, indices.map(|index| index as f64 * step).collect())
}

pub fn logarithmic([low, high]: [f64; 2], is_fixed: bool, most: usize, base: f64) -> ([f64; 2], Vec<f64>) {
    let span = (high / low).log(base);
    let margin = if span < 0.3 { base.min(2.5) } else { base.powf(0.04 * span) };
    let [low, high] = if is_fixed { [low, high] } else { [low / margin, high * margin] };
    let powers = low.log(base).floor() as i32..=high.log(base).ceil() as i32;
    let ticks = |steps: &[f64], stride: i32| -> Vec<f64> {
        let powers = powers.clone().filter(|power| power % stride == 0);
        let ticks = powers.flat_map(|power| steps.iter().map(move |step| step * base.powi(power)));
        ticks.filter(|tick| (low * (1.0 - SLACK)..=high * (1.0 + SLACK)).contains(tick)).collect()
    };
    let fine = (base == 10.0).then(|| ticks(&[1.0, 2.0, 5.0], 1));
    let mut choices = fine.into_iter().chain((1..).map(|stride| ticks(&[1.0], stride)));
    ([low, high], choices.find(|ticks| ticks.len() <= most.max(3) + 2).unwrap_or_default())
}
