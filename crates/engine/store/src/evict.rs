//! Carries out the evictions that the ledger asks for.
//!
//! The thread that wants the memory does the work. It writes the victims to disk with no lock held, while they stay
//! readable and counted, then frees them and repeats its request in one step, so nobody else takes the room.
//! Whatever goes wrong with a victim is not that thread's failure.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::block::StoredBlock;
use crate::frame::FrameWriter;
use crate::output::StoredOutput;
use crate::store::{Pin, State};
use crate::{
    Answer, BlockKey, Content, EntryId, Error, Frame, Item, Ledger, OutputKey, Store, Victim,
};

/// One round is enough unless victims are pinned meanwhile or cannot be written. This bounds the work then.
const MAX_ROUNDS: usize = 8;

/// A victim's data, held apart from the tables, and its copy on disk once there is one.
enum Eviction {
    Block {
        key: BlockKey,
        entry: EntryId,
        block: StoredBlock,
        copy: Option<Arc<[Content]>>,
    },
    Output {
        key: OutputKey,
        entry: EntryId,
        output: StoredOutput,
        copy: Option<Arc<[(usize, Frame)]>>,
    },
}

impl Store {
    /// Puts `request` to the ledger, evicting until it is granted or refused. Gives the bytes granted.
    pub(crate) fn claim(&self, mut request: impl FnMut(&mut Ledger) -> Answer) -> Option<u64> {
        // Outputs that could not be written stay pinned until the end, so that later rounds pick other victims.
        let mut unwritable = Vec::new();
        let mut written: Vec<Eviction> = Vec::new();
        let mut round = 0;
        loop {
            let mut state = self.lock();
            let lost: Vec<_> = written
                .iter()
                .filter_map(|eviction| self.complete(&mut state, eviction, &mut unwritable))
                .collect();
            let (granted, mut chosen) = match request(&mut state.ledger) {
                Answer::Granted(bytes) => (Some(bytes), Vec::new()),
                Answer::Refused => (None, Vec::new()),
                Answer::Evict(victims) if round == MAX_ROUNDS => {
                    victims.iter().for_each(|victim| reprieve(&mut state.ledger, victim.entry));
                    (None, Vec::new())
                }
                Answer::Evict(victims) => {
                    (None, victims.iter().map(|victim| begin(&state, *victim)).collect())
                }
            };
            drop(state);

            for eviction in written {
                // This may run the destructors of users' records. The panic hook has reported any that fails.
                let _ = catch_unwind(AssertUnwindSafe(|| drop(eviction)));
            }
            lost.into_iter().for_each(&self.shared.on_drop);
            if chosen.is_empty() {
                return granted;
            }
            chosen.iter_mut().for_each(|eviction| self.copy_to_disk(eviction));
            written = chosen;
            round += 1;
        }
    }

    fn copy_to_disk(&self, eviction: &mut Eviction) {
        match eviction {
            Eviction::Block { block, .. } if !block.may_use_disk => {}
            Eviction::Block { key, block, copy, .. } => {
                match catch_unwind(AssertUnwindSafe(|| self.write_block(&block.contents))) {
                    Ok(Ok(contents)) => *copy = Some(contents),
                    Ok(Err(error)) => {
                        tracing::warn!("dropping {key:?} instead of moving it to disk: {error}")
                    }
                    Err(_) => tracing::warn!(
                        "dropping {key:?} instead of moving it to disk: encoding it panicked"
                    ),
                }
            }
            Eviction::Output { key, output, copy, .. } => match self.write_output(&output.frames) {
                Ok(frames) => *copy = Some(frames),
                Err(error) => tracing::warn!("keeping {key:?} in memory: {error}"),
            },
        }
    }

    fn write_block(&self, contents: &[Content]) -> Result<Arc<[Content]>, Error> {
        let mut file = FrameWriter::create(&self.shared.scratch, "block")?;
        let copies =
            contents.iter().map(|content| file.append(&content.to_frame()?).map(Content::Encoded));
        let copies = copies.collect::<Result<_, _>>()?;
        file.finish().map(|()| copies)
    }

    fn write_output(&self, frames: &[(usize, Frame)]) -> Result<Arc<[(usize, Frame)]>, Error> {
        let mut file = FrameWriter::create(&self.shared.scratch, "shuffle")?;
        let copies = frames.iter().map(|(reducer, frame)| Ok((*reducer, file.append(frame)?)));
        let copies = copies.collect::<Result<_, Error>>()?;
        file.finish().map(|()| copies)
    }

    /// Frees a victim's memory if it is still wanted out, and gives the key of a block that is now lost.
    ///
    /// `eviction` still refers to whatever leaves the tables here, so nothing is destroyed under the lock.
    fn complete(
        &self,
        state: &mut State,
        eviction: &Eviction,
        unwritable: &mut Vec<Pin>,
    ) -> Option<BlockKey> {
        match eviction {
            Eviction::Block { key, entry, copy, .. } => {
                if !state.ledger.evict(*entry) {
                    return None;
                }
                let Some(contents) = copy.clone() else {
                    return state.blocks.remove(key).map(|_| *key);
                };
                state
                    .blocks
                    .insert(*key, StoredBlock { contents, entry: None, may_use_disk: true });
            }
            Eviction::Output { key, entry, copy, .. } => {
                if copy.is_none() {
                    unwritable.push(Pin::existing(self, &mut state.ledger, *entry));
                }
                if state.ledger.evict(*entry)
                    && let Some(frames) = copy.clone()
                {
                    state.outputs.insert(*key, StoredOutput { frames, entry: None });
                }
            }
        }
        None
    }
}

fn begin(state: &State, Victim { entry, item }: Victim) -> Eviction {
    match item {
        Item::Block(key) => {
            Eviction::Block { key, entry, block: state.blocks[&key].clone(), copy: None }
        }
        Item::Output(key) => {
            Eviction::Output { key, entry, output: state.outputs[&key].clone(), copy: None }
        }
    }
}

/// Calls off an eviction.
fn reprieve(ledger: &mut Ledger, entry: EntryId) {
    ledger.pin(entry);
    ledger.evict(entry);
    ledger.unpin(entry);
}
