//! Taking turns, so that a slow spell of the machine falls on every server alike.

use anyhow::{Context, Result};

use crate::Bench;
use crate::servers::{Kind, Server};

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    let at = |index: usize| samples.get(index).copied().unwrap_or(f64::NAN);
    at(samples.len().saturating_sub(1) / 2).midpoint(at(samples.len() / 2))
}

/// Measures each subject once a round, and gives each one's median.
pub async fn interleave<S>(
    bench: &Bench,
    subjects: &[(String, S)],
    measure: impl AsyncFn(&S) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for _ in 0..bench.rounds {
        for ((name, subject), samples) in subjects.iter().zip(&mut samples) {
            let figure = measure(subject).await.with_context(|| name.clone())?;
            eprintln!("  {name}: {figure:.1}");
            samples.push(figure);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

/// The gateway's median, and that of each peer in each of its configurations.
pub struct Contest {
    pub gateway: f64,
    peers: Vec<(Kind, f64)>,
}

impl Contest {
    /// Every measurement gets a new server and an empty data directory.
    pub async fn hold(
        bench: &Bench,
        peers: &[Kind],
        measure: impl AsyncFn(&Server) -> Result<f64>,
    ) -> Result<Self> {
        let subjects: Vec<_> = peers
            .iter()
            .flat_map(|&kind| kind.thread_choices().into_iter().map(move |threads| (kind, threads)))
            .chain([(Kind::Gateway, None)])
            .map(|(kind, threads)| {
                let choice = threads.map(|count| format!(", threads = {count}"));
                (format!("{}{}", kind.name(), choice.unwrap_or_default()), (kind, threads))
            })
            .collect();
        let mut medians = interleave(bench, &subjects, async |&(kind, threads)| {
            let server = Server::start(bench, kind, threads).await?;
            measure(&server).await.map_err(|error| server.with_log(error))
        })
        .await?;
        let gateway = medians.pop().context("the gateway was not measured")?;
        let peers = subjects.iter().map(|(_, (kind, _))| *kind).zip(medians).collect();
        Ok(Self { gateway, peers })
    }

    /// A peer's name and its best figure; `better` is `f64::max` for rates and `f64::min` for times.
    pub fn best(&self, peer: Kind, better: fn(f64, f64) -> f64) -> (&'static str, f64) {
        let figures =
            self.peers.iter().filter(|(kind, _)| *kind == peer).map(|(_, figure)| *figure);
        (peer.name(), figures.fold(f64::NAN, better))
    }
}
