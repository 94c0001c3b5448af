//! The data that every workload moves.

/// A job: 64 bytes of JSON.
pub const JOB: &[u8; 64] = br#"{"id":"job-0000881","task":"resize","image":"a/881.png","try":1}"#;

/// How many members the sorted-set workloads keep.
pub const RANKED_MEMBERS: usize = 20_000;

/// An endless, seeded supply of distinct 16-byte members with random ten-digit scores.
///
/// The scores drift upwards, like the due times of delayed jobs. Drawn from a fixed range, the
/// high ones would pile up until each new member was the next to be popped, and the size of the
/// set would not matter.
pub struct RankedJobs {
    random: fastrand::Rng,
    issued: u64,
}

impl RankedJobs {
    pub fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(881), issued: 0 }
    }

    pub fn next_job(&mut self) -> (u64, [u8; 16]) {
        self.issued += 1;
        let score = 1_000_000_000 + self.issued + self.random.u64(..2 * RANKED_MEMBERS as u64);
        // Spreads the serial number's nibbles over the letters a to p, in a few instructions.
        let serial = u128::from(self.issued);
        let nibbles = (serial | (serial << 60)) & u128::from_ne_bytes([0x0f; 16]);
        (score, (nibbles + u128::from_ne_bytes([b'a'; 16])).to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn members_are_distinct() {
        let mut jobs = RankedJobs::new();
        let members: HashSet<_> = (0..100_000).map(|_| jobs.next_job().1).collect();
        assert_eq!(members.len(), 100_000);
    }
}
