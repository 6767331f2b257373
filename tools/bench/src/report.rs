//! The figures of a run, each with its spread and its target.

use std::{cell::RefCell, fmt, fs, path::Path};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::{chart, samples::Samples, workloads::Workload};

pub const CALLS_A_SECOND: &str = "calls/s";
pub const RATIO: &str = "×";

#[derive(Default)]
pub struct Report(RefCell<Vec<Figure>>);

/// Takes the figures of one workload.
pub struct Section<'a>(&'a Report, Workload);

#[derive(Serialize)]
pub struct Figure {
    workload: Workload,
    pub name: String,
    unit: &'static str,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    samples: Samples,
    goal: Option<Goal>,
    verdict: Option<&'static str>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Report {
    pub fn section(&self, workload: Workload) -> Section<'_> {
        Section(self, workload)
    }

    pub fn markdown(&self) -> String {
        let rows: String = self.0.borrow().iter().map(Figure::row).collect();
        format!(
            "| Workload | Figure | Median | Min to max | Target | |\n|---|---|---|---|---|---|\n{rows}"
        )
    }

    pub fn write(&self, directory: &Path, is_quick: bool) -> Result<()> {
        let figures = self.0.borrow();
        let cores = std::thread::available_parallelism()?;
        let results = json!({"quick": is_quick, "cores": cores, "figures": *figures});
        fs::create_dir_all(directory)?;
        fs::write(directory.join("results.json"), format!("{results:#}\n"))?;
        fs::write(directory.join("results.md"), self.markdown())?;
        let rates: Vec<_> = figures
            .iter()
            .filter(|figure| figure.workload == Workload::Calls && figure.unit == CALLS_A_SECOND)
            .collect();
        if !rates.is_empty() {
            fs::write(directory.join("calls.svg"), chart::draw(&rates))?;
        }
        Ok(())
    }
}

impl Section<'_> {
    pub fn show(&self, name: &str, unit: &'static str, samples: &Samples) {
        self.add(name, unit, samples, None);
    }

    pub fn judge(&self, name: &str, unit: &'static str, samples: &Samples, goal: Goal) {
        self.add(name, unit, samples, Some(goal));
    }

    /// A peer that is left out has no samples, and nor has a ratio to it.
    fn add(&self, name: &str, unit: &'static str, samples: &Samples, goal: Option<Goal>) {
        let Self(report, workload) = self;
        let median = samples.median();
        if median.is_nan() {
            return;
        }
        let figure = Figure {
            workload: *workload,
            name: name.into(),
            unit,
            median,
            min: samples.quantile(0.0),
            max: samples.quantile(1.0),
            samples: samples.clone(),
            goal,
            verdict: goal.map(|goal| goal.verdict(median)),
        };
        let verdict = figure.verdict.unwrap_or_default();
        eprintln!("        {name}: {} {verdict}", quantity(median, unit));
        report.0.borrow_mut().push(figure);
    }
}

impl Figure {
    fn row(&self) -> String {
        let spread = match self.samples.len() {
            1 => "one run".into(),
            _ => format!("{} to {}", number(self.min), number(self.max)),
        };
        let goal = self.goal.map(|goal| with_unit(goal, self.unit));
        format!(
            "| {} | {} | {} | {spread} | {} | {} |\n",
            json!(self.workload).as_str().unwrap_or_default(),
            self.name,
            quantity(self.median, self.unit),
            goal.unwrap_or_default(),
            self.verdict.unwrap_or_default(),
        )
    }
}

impl Goal {
    fn verdict(self, value: f64) -> &'static str {
        let is_met = match self {
            Self::AtLeast(bound) => value >= bound,
            Self::AtMost(bound) => value <= bound,
            Self::Under(bound) => value < bound,
        };
        if is_met { "MET" } else { "MISSED" }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(formatter, "at least {bound}"),
            Self::AtMost(bound) => write!(formatter, "at most {bound}"),
            Self::Under(bound) => write!(formatter, "under {bound}"),
        }
    }
}

pub fn number(value: f64) -> String {
    match value {
        100.0.. => count(value.round() as u64),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

pub fn count(value: u64) -> String {
    match value {
        1000.. => format!("{},{:03}", count(value / 1000), value % 1000),
        _ => value.to_string(),
    }
}

fn quantity(value: f64, unit: &str) -> String {
    with_unit(number(value), unit)
}

fn with_unit(value: impl fmt::Display, unit: &str) -> String {
    let space = if unit == RATIO { "" } else { " " };
    format!("{value}{space}{unit}")
}
