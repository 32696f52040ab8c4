//! Small typed records, which ranks exchange while they set up.

use super::Communicator;
use crate::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) trait Record: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Record for T {}

impl Communicator {
    /// Every rank's record, by rank. Collective.
    pub(crate) fn gather_records<T: Record>(&self, own: &T) -> Result<Vec<T>> {
        let all = self.all_gather(&encode(own)?)?;
        all.iter().map(|bytes| decode(bytes)).collect()
    }

    /// The record of rank 0, which alone need have one. Collective.
    pub(crate) fn broadcast_record<T: Record>(&self, own: Option<T>) -> Result<T> {
        let mut bytes = own.as_ref().map_or(Ok(Vec::new()), encode)?;
        self.broadcast(&mut bytes)?;
        decode(&bytes)
    }

    /// Gives each listed peer its record, and returns theirs. The peers must list us too.
    pub(crate) fn swap_records<'a, T: Record + 'a>(
        &self,
        outgoing: impl Iterator<Item = (usize, &'a T)>,
    ) -> Result<Vec<T>> {
        let outgoing = outgoing.map(|(peer, record)| Ok((peer, encode(record)?)));
        let incoming = self.swap(outgoing.collect::<Result<_>>()?)?;
        incoming.iter().map(|bytes| decode(bytes)).collect()
    }
}

fn encode<T: Record>(record: &T) -> Result<Vec<u8>> {
    serde_json::to_vec(record).map_err(|cause| Error::Communication(cause.to_string()))
}

fn decode<T: Record>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|cause| {
        Error::Communication(format!(
            "do all ranks run the same program? One sent a bad record: {cause}"
        ))
    })
}
