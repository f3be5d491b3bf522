//! The table: figures, ratios, and whether they meet their targets.

use anyhow::Result;

use crate::rows::Row;

/// A bound on a line's ratio, or on its figure if it is compared with nothing.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Line {
    workload: String,
    figure: f64,
    unit: &'static str,
    baseline: Option<(String, f64)>,
    /// Whether the baseline is another product.
    is_contest: bool,
    must: Option<Target>,
    aim: Option<Target>,
}

impl Line {
    pub fn new(workload: impl Into<String>, figure: f64, unit: &'static str) -> Self {
        let workload = workload.into();
        Self { workload, figure, unit, baseline: None, is_contest: false, must: None, aim: None }
    }

    pub fn against(self, (name, figure): (impl Into<String>, f64)) -> Self {
        Self { baseline: Some((name.into(), figure)), ..self }
    }

    pub fn against_peer(self, peer: (impl Into<String>, f64)) -> Self {
        Self { is_contest: true, ..self.against(peer) }
    }

    pub fn must(self, target: Target) -> Self {
        Self { must: Some(target), ..self }
    }

    pub fn aim(self, target: Target) -> Self {
        Self { aim: Some(target), ..self }
    }

    fn ratio(&self) -> Option<f64> {
        self.baseline.as_ref().map(|(_, baseline)| self.figure / baseline)
    }

    fn cells(&self, judge: bool) -> [String; 6] {
        let quantity = |figure| format!("{} {}", rounded(figure), self.unit);
        let verdict = |target: Option<Target>| target.map(|target| self.verdict(target, judge));
        [
            Some(self.workload.clone()),
            Some(quantity(self.figure)),
            self.baseline.as_ref().map(|(name, figure)| format!("{}, {name}", quantity(*figure))),
            self.ratio().map(|ratio| format!("{ratio:.2}×")),
            verdict(self.must),
            verdict(self.aim),
        ]
        .map(Option::unwrap_or_default)
    }

    fn verdict(&self, target: Target, judge: bool) -> String {
        let value = self.ratio().unwrap_or(self.figure);
        let (sign, bound, met) = match target {
            Target::AtLeast(bound) => ('≥', bound, value >= bound),
            Target::AtMost(bound) => ('≤', bound, value <= bound),
        };
        let unit =
            if self.baseline.is_some() { "×".to_owned() } else { format!(" {}", self.unit) };
        let outcome = match (judge, met) {
            (false, _) => "",
            (true, true) => ": met",
            (true, false) => ": **missed**",
        };
        format!("{sign} {bound}{unit}{outcome}")
    }
}

#[derive(Default)]
pub struct Report(Vec<(&'static Row, Result<Vec<Line>>)>);

impl Report {
    pub fn add(&mut self, row: &'static Row, outcome: Result<Vec<Line>>) {
        self.0.push((row, outcome));
    }

    pub fn failed(&self) -> Vec<&'static str> {
        self.0.iter().filter(|(_, outcome)| outcome.is_err()).map(|(row, _)| row.name).collect()
    }

    /// The label and the ratio of each line that compares the gateway with a peer.
    pub fn contests(&self) -> Vec<(String, f64)> {
        let lines = self.0.iter().filter_map(|(_, outcome)| outcome.as_ref().ok()).flatten();
        let contest = |line: &Line| {
            let (peer, _) = line.baseline.as_ref().filter(|_| line.is_contest)?;
            let without_setup = peer.split(" (").next()?;
            Some((format!("{}: {without_setup}", line.workload), line.ratio()?))
        };
        lines.filter_map(contest).collect()
    }

    pub fn markdown(&self, judge: bool) -> String {
        let mut table = String::from(
            "| row | workload | jmsgate | compared with | ratio | must | aim |\n\
             |---|---|--:|---|--:|---|---|\n",
        );
        let mut notes = String::new();
        for (Row { name, method, .. }, outcome) in &self.0 {
            match outcome {
                Ok(lines) => {
                    for line in lines {
                        table += &format!("| {name} | {} |\n", line.cells(judge).join(" | "));
                    }
                    notes += &format!("- `{name}`: {method}\n");
                }
                Err(error) => {
                    table += &format!("| {name} | **failed** | | | | | |\n");
                    notes += &format!(
                        "- `{name}` failed: {}\n",
                        format!("{error:#}").replace('\n', " ")
                    );
                }
            }
        }
        format!("{table}\n{notes}")
    }
}

/// With thousands separated, and decimals only where they tell something.
fn rounded(figure: f64) -> String {
    match figure {
        ..10.0 => format!("{figure:.2}"),
        ..100.0 => format!("{figure:.1}"),
        _ => grouped(figure.round() as usize),
    }
}

pub fn grouped(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
