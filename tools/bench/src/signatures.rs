//! How fast all cores check bare signatures, each by itself with `verify_strict`.

use std::{
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use tenzro_identity::random_bytes;
use tenzro_primitives::{ChainIdentity, Digest, Scheme, SecretKey};

/// Enough that the processor cannot learn the branches of each.
const SIGNATURES: u32 = 256;

/// Signatures a second. A hybrid one counts once for its two legs.
pub fn bare_rate(scheme: Scheme, duration: Duration) -> Result<f64> {
    let key = SecretKey::generate(random_bytes()?);
    let sign = |chain_id| {
        let chain = ChainIdentity {
            chain_id,
            genesis_hash: Digest::ZERO,
        };
        let statement = chain.statement(key.public());
        (statement, key.sign(&statement, scheme))
    };
    let signed: Vec<_> = (0..SIGNATURES).map(sign).collect();
    let cores = thread::available_parallelism()?.get();
    let start = Instant::now();
    let check = || {
        let in_time = signed
            .iter()
            .cycle()
            .take_while(|_| start.elapsed() < duration);
        in_time
            .map(|(statement, signature)| {
                key.public()
                    .verify_unprepared(black_box(statement), signature, scheme)?;
                Ok(1.0)
            })
            .sum::<Result<f64>>()
    };
    let checked = thread::scope(|scope| {
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(check)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("a check panicked"))?)
            .sum::<Result<f64>>()
    })?;
    Ok(checked / start.elapsed().as_secs_f64())
}
