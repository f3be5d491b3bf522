//! Random work on a disk that loses power, fails syncs and fills up, through many restarts.
//!
//! `SIMULATION_SEEDS=START..END` picks the seeds. A seed always takes the same course.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::checker::{Checker, Verdict};
use super::workload::{Client, audit, declare};
use super::world::World;
use crate::broker::Broker;
use crate::broker::embedded::StorageError;
use crate::broker::embedded::journal::Fault;

const LIVES: usize = 5;
const CLIENTS: usize = 3;
const STEPS: u32 = 25;
const PLENTY: u64 = 1 << 30;

#[derive(Debug, Default, PartialEq)]
struct Tally {
    power_cuts: u64,
    kills: u64,
    failed_recoveries: u64,
    commits: usize,
    trace: u64,
}

fn plan_fault(world: &mut World) {
    // A start that finds names which are not durable is a good one to cut short.
    let early = world.disk.has_unsynced_names() || world.random.u8(..4) == 0;
    let within = if early { [4, 16][world.random.usize(..2)] } else { 160 };
    let after = world.random.u32(..within);
    match world.random.u8(..10) {
        0..3 => world.disk.plan(Fault::Stop, after),
        3..6 => world.disk.plan(Fault::StopAtDirectorySync, after),
        6..8 => world.disk.plan(Fault::FailSync, after),
        _ => {}
    }
    let free = if world.random.u8(..4) == 0 { world.random.u64(..150_000) } else { PLENTY };
    world.disk.leave_free(free);
}

fn live(world: &mut World, checker: &Arc<Mutex<Checker>>, life: usize) -> Result<(), StorageError> {
    let mut random = world.random.fork();
    world.live(async |broker| {
        tokio::select! {
            biased;
            _ = broker.failure() => return,
            () = audit(&broker, checker) => {}
        }
        let mut clients = JoinSet::new();
        for client in 0..CLIENTS {
            let (number, broker, checker) =
                (life * CLIENTS + client, broker.clone(), checker.clone());
            clients.spawn(Client { number, broker, checker, random: random.fork() }.work(STEPS));
        }
        let finish = async {
            while let Some(client) = clients.join_next().await {
                client.unwrap();
            }
        };
        let _ = tokio::time::timeout(Duration::from_millis(random.u64(..1000)), finish).await;
        if random.u8(..4) == 0 {
            let _ = broker.close().await;
        }
        while let Some(client) = clients.try_join_next() {
            client.unwrap();
        }
    })
}

fn simulate(seed: u64, tally: &mut Tally) {
    let (mut world, checker) = (World::new(seed), Arc::default());
    world.live(async |broker| declare(&broker).await).unwrap().unwrap();
    for life in 0..LIVES {
        plan_fault(&mut world);
        match live(&mut world, &checker, life) {
            Ok(()) => {}
            Err(StorageError::Io(_)) => tally.failed_recoveries += 1,
            Err(error) => panic!("a crash was taken for damage: {error}"),
        }
        if life == LIVES - 1 || world.random.u8(..3) > 0 {
            world.disk.cut_power();
            tally.power_cuts += 1;
        } else {
            world.disk.restart();
            tally.kills += 1;
        }
    }
    world.disk.leave_free(PLENTY);
    world.live(async |broker| audit(&broker, &checker).await).unwrap();
    tally.commits += checker
        .lock()
        .attempts
        .iter()
        .filter(|attempt| attempt.verdict == Verdict::Applied)
        .count();
    tally.trace ^= world.disk.trace();
}

fn run(seeds: Range<u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let passed = catch_unwind(AssertUnwindSafe(|| simulate(seed, &mut tally))).is_ok();
        assert!(passed, "replay it with SIMULATION_SEEDS={seed}..{}", seed + 1);
    }
    tally
}

#[test]
fn nothing_confirmed_is_lost_and_nothing_acknowledged_returns() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or("0..100".to_owned());
    let (start, end) = seeds.split_once("..").expect("SIMULATION_SEEDS is START..END");
    let tally = run(start.parse().unwrap()..end.parse().unwrap());
    println!("seeds {seeds}: {tally:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let tally = run(0..10);
    assert!(tally.commits > 100 && tally.power_cuts > 10, "{tally:?}");
    assert_eq!(run(0..10), tally);
}
