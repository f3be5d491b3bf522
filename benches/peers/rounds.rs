//! Taking turns, so that a slow spell of the machine falls on every server alike.

use std::fmt::Display;
use std::iter::zip;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::Bench;
use crate::servers::{Kind, Server, Setup};

const HEAT: Duration = Duration::from_secs(1);

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    let at = |index: usize| samples.get(index).copied().unwrap_or(f64::NAN);
    at(samples.len().saturating_sub(1) / 2).midpoint(at(samples.len() / 2))
}

/// Measures each subject once a round, and gives each one's median.
pub async fn interleave<S: Display>(
    bench: &Bench,
    subjects: &[S],
    measure: impl AsyncFn(&S) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for _ in 0..bench.rounds {
        for (subject, samples) in zip(subjects, &mut samples) {
            let figure = measure(subject).await.with_context(|| subject.to_string())?;
            eprintln!("  {subject}: {figure:.1}");
            samples.push(figure);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

#[derive(Clone, Copy)]
pub enum Better {
    Higher,
    Lower,
}

/// The medians of the gateway and of its peers.
pub struct Contest<const PEERS: usize> {
    pub gateway: f64,
    /// Each in the best of its setups, which its name tells.
    pub peers: [(String, f64); PEERS],
}

impl<const PEERS: usize> Contest<PEERS> {
    /// A short heat picks each peer's setup, and then the rounds are run. Every measurement gets
    /// a new server and an empty data directory.
    pub async fn hold(
        bench: &Bench,
        peers: [Kind; PEERS],
        better: Better,
        measure: impl AsyncFn(&Bench, &Server) -> Result<f64>,
    ) -> Result<Self> {
        let run = async |bench: &Bench, setups: &[Setup]| {
            interleave(bench, setups, async |&setup| {
                let server = Server::start(bench, setup).await?;
                measure(bench, &server).await.map_err(|error| server.with_log(error))
            })
            .await
        };
        let heat = Bench { duration: bench.duration.min(HEAT), rounds: 1, ..bench.clone() };
        let mut finalists = Vec::new();
        for peer in peers {
            eprintln!(" heat");
            let setups = peer.setups();
            let winner =
                zip(run(&heat, &setups).await?, setups).max_by(|(a, _), (b, _)| match better {
                    Better::Higher => a.total_cmp(b),
                    Better::Lower => b.total_cmp(a),
                });
            finalists.push(winner.context("a peer has no setup")?.1);
        }
        finalists.push(Setup::Gateway);
        eprintln!(" rounds");
        let medians = run(bench, &finalists).await?;
        let peers = std::array::from_fn(|index| (finalists[index].to_string(), medians[index]));
        Ok(Self { gateway: medians[PEERS], peers })
    }
}
