//! A task's file, as a multipart upload to its final key that is left for the driver to complete.
//!
//! Nobody sees an upload until then, but it is billed. So each is noted in the staging folder,
//! where the driver finds those of tasks that lost or died.

use std::sync::Arc;
use std::{io, mem};

use firesteel_cluster::blocking::wait;
use object_store::multipart::PartId;

use super::{Key, Objects, Store, convert, parse};
use crate::remote::{Upload, begin, for_all};

const PART_BYTES: usize = 8 * 1024 * 1024;
/// An upload may have 10,000 parts, so they double in size after each so many.
const PARTS_OF_A_SIZE: usize = 1000;

pub(super) struct Parts {
    store: Arc<dyn Store>,
    key: Key,
    /// The upload's id, then each part's.
    receipt: Vec<String>,
    unsent: Vec<u8>,
    under_way: Option<Box<dyn FnOnce() -> io::Result<PartId> + Send>>,
}

impl Parts {
    pub(super) fn begin(objects: &Objects, key: &str) -> io::Result<Self> {
        let (store, key) = (objects.store.clone(), parse(key)?);
        let id = wait(store.create_multipart(&key)).map_err(convert)?;
        Ok(Self { store, key, receipt: vec![id], unsent: Vec::new(), under_way: None })
    }

    pub(super) fn noted_at(self, objects: &Objects, note: &str) -> io::Result<Self> {
        objects.put(note, format!("{}\n{}", self.receipt[0], self.key).into()).map(|()| self)
    }

    fn send(&mut self) -> io::Result<()> {
        self.await_part()?;
        let (store, key, id) = (self.store.clone(), self.key.clone(), self.receipt[0].clone());
        let (index, bytes) = (self.receipt.len() - 1, mem::take(&mut self.unsent));
        let send =
            async move { store.put_part(&key, &id, index, bytes.into()).await.map_err(convert) };
        self.under_way = Some(begin(send));
        Ok(())
    }

    fn await_part(&mut self) -> io::Result<()> {
        let part = self.under_way.take().map(|part| part()).transpose()?;
        self.receipt.extend(part.map(|part| part.content_id));
        Ok(())
    }
}

impl Upload for Parts {
    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let size = PART_BYTES << (self.receipt.len() / PARTS_OF_A_SIZE);
            let (taken, rest) = bytes.split_at(bytes.len().min(size - self.unsent.len()));
            self.unsent.extend_from_slice(taken);
            bytes = rest;
            if self.unsent.len() == size {
                self.send()?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        if !self.unsent.is_empty() {
            self.send()?;
        }
        self.await_part().map(|()| mem::take(&mut self.receipt))
    }
}

/// The driver may have cleared up already, before a cancelled task got this far.
impl Drop for Parts {
    fn drop(&mut self) {
        if let Some(id) = self.receipt.first().cloned() {
            let _ = self.await_part();
            let _ = wait(self.store.abort_multipart(&self.key, &id));
        }
    }
}

pub(super) async fn complete(objects: &Objects, key: &str, receipt: &[String]) -> io::Result<()> {
    let (id, parts) = receipt.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let parts = parts.iter().map(|part| PartId { content_id: part.clone() }).collect();
    objects.store.complete_multipart(&parse(key)?, id, parts).await.map(drop).map_err(convert)
}

pub(super) async fn abort(objects: &Objects, key: &str, id: &str) -> io::Result<()> {
    match objects.store.abort_multipart(&parse(key)?, &id.to_owned()).await {
        Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
        // Not every store gives an upload that has ended that kind of error.
        Err(error) if error.to_string().contains("Upload not found") => Ok(()),
        Err(error) => Err(convert(error)),
    }
}

/// Aborts the uploads that `notes` name, and deletes the notes.
pub(super) fn abort_noted(objects: &Objects, notes: &[String]) -> io::Result<()> {
    for_all(notes, async |note| {
        let text = objects.get(note).await?.unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let Some((id, key)) = text.split_once('\n') else { return Ok(()) };
        abort(objects, key, id).await
    })?;
    objects.delete(notes)
}
