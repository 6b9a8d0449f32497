use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Waits until `probe` gives something. Panics if it never does.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        // Quick conditions are seen quickly, and slow ones are not starved by their probes.
        tokio::time::sleep((started.elapsed() / 4).clamp(Duration::from_millis(10), LONGEST_PAUSE)).await;
    }
}
