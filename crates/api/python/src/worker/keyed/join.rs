//! Groups the values of one or more inputs by key, and pairs them up.

use pyo3::prelude::*;
use smallvec::SmallVec;

use super::probe::{Peeked, Probe};
use super::{Combiner, Totals};
use crate::object::{Obj, new_sequence, none, object};
use crate::worker::group::{Cursor, Group};
use crate::worker::memory::SpillFile;
use crate::worker::source::{Boxed, Pair, from_fn, from_pairs};

/// One group for each input.
type Sides = SmallVec<[Group; 2]>;

// The places of a join's inputs among its `Sides`.
const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

/// Keeps all of each key's values, input by input.
pub(super) struct Gathering {
    inputs: usize,
    offloaded_values: SpillFile,
}

impl Totals for Gathering {
    type Total = Sides;

    fn size(sides: &Sides) -> usize {
        sides.iter().map(|group| group.held_bytes).sum()
    }

    #[inline]
    fn prefetch(sides: &Sides) {
        sides.iter().for_each(Group::prefetch);
    }

    fn pack(sides: Sides) -> PyResult<Obj> {
        tuple_of(sides, Group::pack)
    }

    fn unpack(&self, packed: Obj) -> PyResult<Sides> {
        packed.try_iter()?.map(|group| Group::unpack(&group?, &self.offloaded_values)).collect()
    }

    fn merge(&self, sides: &mut Sides, later: Sides) -> PyResult<()> {
        sides.iter_mut().zip(later).for_each(|(group, later)| group.append(later));
        Ok(())
    }

    fn offload(&self, sides: &mut Sides) -> PyResult<()> {
        sides.iter_mut().try_for_each(|group| group.offload(&self.offloaded_values))
    }
}

fn tuple_of(sides: Sides, convert: fn(Group) -> PyResult<Obj>) -> PyResult<Obj> {
    let mut sides = sides.into_iter();
    new_sequence::<false>(sides.len(), || convert(sides.next().expect("it has that many")))
}

impl Combiner<Gathering> {
    fn for_inputs(inputs: usize) -> Self {
        Self::new(Gathering { inputs, offloaded_values: SpillFile::default() })
    }

    /// Adds all of `input` to the groups of one side.
    fn gather(&mut self, side: usize, mut input: Boxed) -> PyResult<()> {
        let add = |_: &Gathering, sides: &mut Sides, value, bytes| {
            sides[side].push(value, bytes);
            Ok(())
        };
        let create = |gathering: &Gathering, value, bytes| {
            let mut sides: Sides = (0..gathering.inputs).map(|_| Group::default()).collect();
            sides[side].push(value, bytes);
            Ok(sides)
        };
        self.absorb(&mut *input, create, add)
    }
}

/// Reads all of the inputs.
fn gather(inputs: Vec<Boxed>) -> PyResult<Combiner<Gathering>> {
    let mut groups = Combiner::for_inputs(inputs.len());
    for (side, input) in inputs.into_iter().enumerate() {
        groups.gather(side, input)?;
    }
    Ok(groups)
}

/// Each key with its values or, if there are several inputs, a tuple of each one's.
pub fn group(inputs: Vec<Boxed>, as_tuple: bool) -> PyResult<Boxed> {
    let mut groups = gather(inputs)?;
    Ok(from_pairs(move || {
        let Some((key, mut sides)) = groups.next()? else { return Ok(None) };
        let values = if as_tuple {
            tuple_of(sides, Group::into_iterable)
        } else {
            sides.remove(0).into_iterable()
        };
        Ok(Some((key, values?)))
    }))
}

/// The keys that both inputs have.
pub fn shared_keys(inputs: Vec<Boxed>) -> PyResult<Boxed> {
    let mut groups = gather(inputs)?;
    Ok(from_fn(move || {
        while let Some((key, sides)) = groups.next()? {
            if sides.iter().all(|group| group.len() > 0) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }))
}

/// The pairs of the first input whose keys the second does not have.
pub fn unmatched(inputs: Vec<Boxed>) -> PyResult<Boxed> {
    let mut groups = gather(inputs)?;
    let mut current = None::<(Obj, Group, Cursor)>;
    Ok(from_pairs(move || {
        loop {
            if let Some((key, group, cursor)) = &mut current
                && let Some(value) = cursor.next(group)?
            {
                return Ok(Some((key.clone(), value)));
            }
            let Some((key, mut sides)) = groups.next()? else { return Ok(None) };
            let cursor = Cursor::new(&sides[LEFT]);
            current = (sides[RIGHT].len() == 0).then(|| (key, sides.remove(0), cursor));
        }
    }))
}

/// Every pairing of a key's values. A side that is `padded` has None if it has nothing else.
pub fn join(left: Boxed, right: Boxed, padded: [bool; 2]) -> PyResult<Boxed> {
    // Which records of the right side have no match is known only once the left has ended.
    if padded[LEFT] {
        return Ok(pair_up(gather(vec![left, right])?, padded));
    }
    let left = Peeked::new(left)?;
    if left.is_small {
        return Ok(pair_up(gather(vec![Box::new(left), right])?, padded));
    }
    let mut groups = Combiner::for_inputs(padded.len());
    groups.gather(RIGHT, right)?;
    if groups.spilling.has_spilled() {
        groups.gather(LEFT, Box::new(left))?;
        return Ok(pair_up(groups, padded));
    }
    let mut probe = Probe::new(left, groups, padded[RIGHT]);
    Ok(from_pairs(move || probe.next()))
}

fn pair_up(mut groups: Combiner<Gathering>, padded: [bool; 2]) -> Boxed {
    let mut current = None::<Pairings>;
    from_pairs(move || {
        loop {
            if let Some(pairings) = &mut current
                && let Some(pair) = pairings.next()?
            {
                return Ok(Some(pair));
            }
            let Some((key, mut sides)) = groups.next()? else { return Ok(None) };
            for (group, _) in
                sides.iter_mut().zip(padded).filter(|(it, padded)| *padded && it.len() == 0)
            {
                group.push(none(), 0);
            }
            let (lefts, rights) = (Cursor::new(&sides[LEFT]), Cursor::new(&sides[RIGHT]));
            current = (sides[RIGHT].len() > 0).then_some(Pairings {
                key,
                sides,
                lefts,
                left: None,
                rights,
            });
        }
    })
}

struct Pairings {
    key: Obj,
    sides: Sides,
    lefts: Cursor,
    left: Option<Obj>,
    rights: Cursor,
}

impl Pairings {
    #[inline]
    fn next(&mut self) -> PyResult<Option<Pair>> {
        loop {
            if let Some(left) = &self.left
                && let Some(right) = self.rights.next(&self.sides[RIGHT])?
            {
                return Ok(Some((self.key.clone(), object((left, right))?)));
            }
            (self.left, self.rights) =
                (self.lefts.next(&self.sides[LEFT])?, Cursor::new(&self.sides[RIGHT]));
            if self.left.is_none() {
                return Ok(None);
            }
        }
    }
}
