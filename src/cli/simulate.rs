//! The main job: simulate a trace or a running program, and report.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};

use super::caches::CacheFlags;
use super::detail::{DetailFlags, read_source};
use super::export::{ExportFlags, Need, Results};
use super::machine::MachineFlags;
use super::pipeline::{self, PipelineFlag};
use super::program::{self, Opened, ProgramFlags};
use super::progress::ProgressLine;
use super::selection::SelectionFlags;
use super::{interrupt, terminal};
use crate::account::Outcome;
use crate::files;
use crate::record::RecordOptions;
use crate::report::{self, overview::Run};
use crate::simulation::{Detail, Finished, Progress, Simulation};
use crate::trace::{self, Format, Selection};

#[derive(clap::Args)]
#[group(id = "simulate")]
pub struct Arguments {
    /// A trace file, plain or compressed, or - for standard input
    #[arg(conflicts_with_all = ["command", "cpuid"], help_heading = "Input")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    detail: DetailFlags,
    #[command(flatten)]
    caches: CacheFlags,
    /// Read the trace as this format, whatever it looks like
    #[arg(long, conflicts_with = "command", help_heading = "Input")]
    format: Option<Format>,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    files: ExportFlags,
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    pipeline: PipelineFlag,
}

// What goes to standard output.
#[derive(clap::Args)]
struct ViewFlags {
    /// Print JSON in place of the report
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Add the top-down tree to the report, three levels deep
    #[arg(long, conflicts_with = "perf_stat", help_heading = "Output")]
    topdown: bool,
    /// Print the simulated events as `perf stat` would, in place of the report
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    perf_stat: bool,
}

impl ViewFlags {
    fn prints_report(&self) -> bool {
        !self.json && !self.perf_stat
    }

    /// `details` gives the sections that follow a report.
    fn render(&self, outcome: &Outcome, title: &str, details: impl FnOnce() -> String) -> String {
        if self.json {
            report::json(outcome)
        } else if self.perf_stat {
            report::perf_stat(outcome, title)
        } else {
            let topdown = self.topdown.then(|| format!("\n{}", report::topdown(outcome)));
            report::text(outcome, title) + &topdown.unwrap_or_default() + &details()
        }
    }
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    if arguments.trace.is_none() && arguments.program.options().is_none() {
        arguments.trace = arguments.pipeline.take_input();
    }
    let prints_report = arguments.view.prints_report();
    let window = arguments.pipeline.window(&arguments.files.output, prints_report)?;
    let machine = arguments.caches.apply(arguments.machine.load()?)?;
    let mut inputs: Vec<_> = arguments.program.inputs().chain(arguments.trace.clone()).collect();
    inputs.extend_from_slice(machine.files());
    let asked = arguments.detail.detail(window);
    let exports = arguments.files.check(asked, &inputs)?;
    let mut cache_views = arguments.caches.check(&machine, &inputs)?;
    let detail = Detail {
        call_stacks: exports.need(Need::CallStacks),
        overview: exports.need(Need::Overview),
        ..asked
    };

    let (title, input) = (arguments.title(), arguments.input());
    let (source, recording) = arguments.open()?;
    let interrupted = program::stop_on_interrupt(recording.clone())?;
    let selection = Selection::from(arguments.selection);
    let line = ProgressLine::new(last_instruction(&selection));
    let simulation = Simulation::new(&machine)
        .select(selection)
        .detail(detail)
        .stop_when(interrupted.clone())
        .on_progress(move |Progress { instructions, position }| line.update(instructions, position));
    let finished = cache_views.run(simulation, source);

    let interrupted = interrupted.load(Ordering::Relaxed);
    if !interrupted {
        recording.iter().for_each(program::warn_of_ending);
    }
    let Finished { mut outcome, mut profile, pipeline, cache_contents, mut warnings } = match finished {
        Err(error) if interrupted => {
            terminal::error(format!("interrupted with no result: {error}"));
            return Ok(interrupt::STATUS.into());
        }
        finished => finished?,
    };
    // Ctrl-C also reaches a traced program, whose trace can end before the simulation sees the flag.
    outcome.partial |= interrupted;
    if let Some(profile) = &mut profile {
        warnings.extend(arguments.detail.find_lines(profile, &exports, prints_report));
    }
    if let Some((roofline, profile)) = outcome.roofline.as_mut().zip(profile.as_mut()) {
        roofline.find_sources(profile);
    }
    warnings.iter().for_each(terminal::warn);
    let (full, outcome) = (&outcome, detail.without_overview(&outcome));
    let run = Run { title: &title, outcome: full, profile: profile.as_ref(), source: read_source };

    // One output that fails must not cost the others.
    let timed = outcome.cycles.map(|_| outcome.instructions);
    let mut results = Vec::from_iter(pipeline.iter().map(|pipeline| pipeline::check(pipeline, timed)));
    results.extend(exports.write(&Results {
        outcome: &outcome,
        run,
        pipeline: pipeline.as_ref(),
        input: Path::new(&input),
    }));
    results.push(terminal::print(&arguments.view.render(&outcome, &title, || {
        arguments.detail.sections(&outcome, profile.as_ref())
            + &cache_views.sections(&outcome, &cache_contents)
            + &arguments.pipeline.section(pipeline.as_ref())
    })));
    results.extend(profile.iter().map(|profile| arguments.detail.check_annotated(profile)));
    results.extend(cache_views.write(&cache_contents));
    results.into_iter().collect::<Result<()>>()?;
    Ok(if interrupted { interrupt::STATUS.into() } else { ExitCode::SUCCESS })
}

impl Arguments {
    fn open(&self) -> Result<Opened> {
        match (&self.trace, self.program.options()) {
            (Some(path), _) => Ok((trace::open(path, self.format)?, None)),
            (None, Some(options)) => {
                program::start(RecordOptions { stdout_to_stderr: !self.view.prints_report(), ..options })
            }
            (None, None) => bail!("nothing to simulate: name a trace, or a program after `--`"),
        }
    }

    fn input(&self) -> String {
        files::name(&self.trace.clone().or(self.program.inputs().next()).unwrap_or_default())
    }

    /// What ran on what, as it was typed.
    fn title(&self) -> String {
        format!("{} on {}", self.input(), self.machine.describe())
    }
}

/// Where a limit ends the run, if that does not depend on the trace.
fn last_instruction(selection: &Selection) -> Option<u64> {
    let limit = selection.limit.filter(|_| selection.function.is_none() && selection.sampling.is_none())?;
    Some(limit.saturating_add(selection.warmup).saturating_add(selection.skip))
}
