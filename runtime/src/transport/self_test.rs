//! Proving that each link delivers its own bytes, before a run relies on it.

use super::Links;
use super::connect::Verdict;
use super::heap::GRANULE;
use crate::Result;
use crate::backend::Backend;

/// The second round shows that a slot can be reused.
const ROUNDS: usize = 2;

impl Links {
    /// Sends a packet that names its two ends over every link, as a step would.
    pub(super) fn self_test(&mut self, backend: &mut dyn Backend) -> Result<Vec<Verdict>> {
        if self.links.is_empty() {
            return Ok(Vec::new());
        }
        let rank = self.rank();
        let peers = Vec::from_iter(self.links.iter().map(|link| link.peer));
        let mut verdicts = vec![Ok(()); peers.len()];
        for round in 0..ROUNDS {
            let outgoing = Vec::from_iter(peers.iter().map(|&peer| packet(rank, peer, round)));
            let mut incoming = vec![vec![0; GRANULE]; peers.len()];
            self.swap(backend, &outgoing, &mut incoming)?;
            for (link, &peer) in peers.iter().enumerate() {
                if incoming[link] != packet(peer, rank, round) {
                    verdicts[link] = Err("its self-test read back the wrong bytes".into());
                }
            }
        }
        Ok(verdicts)
    }
}

/// As long as the smallest slot.
fn packet(from: usize, to: usize, round: usize) -> Vec<u8> {
    let text = format!("alfven {from} to {to}, round {round}");
    format!("{text:>GRANULE$}").into_bytes()
}
