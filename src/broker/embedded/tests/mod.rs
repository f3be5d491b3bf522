//! The whole embedded broker, on a simulated disk and clock.

mod checker;
mod fixtures;
mod full_disk;
mod simulation;
mod workload;
mod world;
