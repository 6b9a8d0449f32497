//! Seeded property tests of routing, leases and replay, on real Postgres.
//!
//! `SEED=n` repeats one case, and `CASES=n` runs the first `n`. A seed fixes every choice that a test makes,
//! but not who wins a race.

mod batches;
mod leases;
mod replay;
mod routing;
mod seeds;
mod world;
