//! Makes all ranks take the same decision, above all to fail. A rank that went on alone would wait for messages that
//! never come.

use super::{Combine, Communicator};
use crate::{Error, Result};

impl Communicator {
    /// Makes an error on any rank an error on all, with its message. Collective.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let first_failure = self.first_to_speak(outcome.as_ref().err().map(Error::to_string));
        match (outcome?, first_failure?) {
            (value, None) => Ok(value),
            (_, Some((rank, message))) => {
                Err(Error::Communication(format!("rank {rank}: {message}")))
            }
        }
    }

    /// Whether the condition holds on any rank. Collective.
    pub(crate) fn any(&self, holds: bool) -> Result<bool> {
        let mut flag = [holds.into()];
        self.all_reduce(&mut flag, Combine::Max)?;
        Ok(flag != [0])
    }

    /// Refuses on every rank unless the condition holds on every rank. Collective.
    pub(crate) fn require(&self, holds: bool, refusal: impl FnOnce() -> Error) -> Result<()> {
        self.agree(if holds { Ok(()) } else { Err(refusal()) })
    }

    /// Refuses unless all ranks pass the same text. Collective.
    pub(crate) fn require_equal(&self, what: &str, own: &str) -> Result<()> {
        let mut first = own.as_bytes().to_vec();
        self.broadcast(&mut first)?;
        let first = String::from_utf8_lossy(&first);
        self.require(first == own, || {
            Error::Invalid(format!(
                "ranks disagree about {what}: {own} here, but {first} on rank 0"
            ))
        })
    }

    /// The lowest rank that passes a text, with that text. Collective.
    pub(crate) fn first_to_speak(&self, own: Option<String>) -> Result<Option<(usize, String)>> {
        // Counted from the end, the lowest rank is the greatest, and 0 is none.
        let mut from_end = [own.as_ref().map_or(0, |_| self.size() - self.rank()) as u64];
        self.all_reduce(&mut from_end, Combine::Max)?;
        if from_end == [0] {
            return Ok(None);
        }
        let rank = self.size() - from_end[0] as usize;
        let mut message = own.unwrap_or_default().into_bytes();
        self.broadcast_from(rank, &mut message)?;
        Ok(Some((rank, String::from_utf8_lossy(&message).into_owned())))
    }
}
