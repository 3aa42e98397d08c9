//! How long to wait after a failure, and when to give up.

use std::time::{Duration, Instant};

use super::fault::Kind;

/// Silence for this long is a failure. With the limits below, a dead service is given up within four minutes.
pub(super) const SILENCE: Duration = Duration::from_secs(40);
const OUTAGE: Duration = Duration::from_secs(150);
const THROTTLING: Duration = Duration::from_secs(30 * 60);
const FEWEST_ATTEMPTS: u32 = 5;

/// Most failures are one dropped connection, so the waits start short and grow steeply.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const GROWTH: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The failures since the last progress.
#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
    first: Option<Instant>,
    /// When the service began to fail, as against asking for patience, and how often it has.
    outage: Option<(Instant, u32)>,
}

impl Backoff {
    pub(super) fn failures(&self) -> u32 {
        self.failures
    }

    /// Notes a failure and gives the wait before the next attempt, or `None` to give up.
    pub(super) fn fail(&mut self, kind: Kind, now: Instant) -> Option<Duration> {
        let full =
            FIRST_WAIT.saturating_mul(GROWTH.saturating_pow(self.failures)).min(LONGEST_WAIT);
        // Connections that failed together should not come back together.
        let wait = full.mul_f64(1.0 - fastrand::f64() / 4.0);
        self.failures += 1;
        let in_time = now + wait <= *self.first.get_or_insert(now) + THROTTLING;
        let again = match kind {
            Kind::Lasting | Kind::Unwanted => false,
            Kind::Throttled => {
                self.outage = None;
                in_time
            }
            Kind::Passing => {
                let (start, attempts) = self.outage.get_or_insert((now, 0));
                *attempts += 1;
                *attempts < FEWEST_ATTEMPTS || now + wait <= *start + OUTAGE
            }
        };
        again.then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The attempts made and the time taken, when each attempt fails after `each`.
    fn give_up(kind: Kind, each: Duration) -> (u32, Duration) {
        let (start, mut backoff) = (Instant::now(), Backoff::default());
        let mut now = start + each;
        while let Some(wait) = backoff.fail(kind, now) {
            assert!(backoff.failures() > 1 || wait <= Duration::from_secs(1));
            now += wait + each;
        }
        (backoff.failures(), now - start)
    }

    #[test]
    fn an_outage_gets_five_attempts_and_four_minutes() {
        for seconds in 0..=SILENCE.as_secs() {
            let (attempts, taken) = give_up(Kind::Passing, Duration::from_secs(seconds));
            assert!(
                attempts >= 5 && (60..240).contains(&taken.as_secs()),
                "{attempts} in {taken:?}"
            );
        }
    }

    #[test]
    fn throttling_gets_half_an_hour_and_a_refusal_nothing() {
        let (_, taken) = give_up(Kind::Throttled, Duration::ZERO);
        assert!((29 * 60..=30 * 60).contains(&taken.as_secs()), "{taken:?}");
        assert_eq!(give_up(Kind::Lasting, Duration::ZERO), (1, Duration::ZERO));
    }
}
