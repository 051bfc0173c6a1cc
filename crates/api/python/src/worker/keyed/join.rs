//! Groups the values of one or more inputs by key, and pairs them up.

use pyo3::prelude::*;
use smallvec::SmallVec;

use super::{Spiller, Totals};
use crate::object::{Obj, new_sequence, none, object};
use crate::worker::group::{Cursor, Group};
use crate::worker::memory::SpillFile;
use crate::worker::source::{Boxed, Pair, from_fn, from_pairs};

/// One group for each input.
type Sides = SmallVec<[Group; 2]>;

/// Owns the file of offloaded values.
#[derive(Default)]
struct Gathering(SpillFile);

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
        packed.try_iter()?.map(|group| Group::unpack(&group?, &self.0)).collect()
    }

    fn merge(&self, sides: &mut Sides, later: Sides) -> PyResult<()> {
        sides.iter_mut().zip(later).for_each(|(group, later)| group.append(later));
        Ok(())
    }

    fn offload(&self, sides: &mut Sides) -> PyResult<()> {
        sides.iter_mut().try_for_each(|group| group.offload(&self.0))
    }
}

fn tuple_of(sides: Sides, convert: fn(Group) -> PyResult<Obj>) -> PyResult<Obj> {
    let mut sides = sides.into_iter();
    new_sequence::<false>(sides.len(), || convert(sides.next().expect("it has that many")))
}

/// Reads all of the inputs, and gives a function that gives each key with its groups.
fn gather(inputs: Vec<Boxed>) -> PyResult<impl FnMut() -> PyResult<Option<(Obj, Sides)>>> {
    let (gathering, mut spiller, count) = (Gathering::default(), Spiller::new(), inputs.len());
    for (side, mut input) in inputs.into_iter().enumerate() {
        let add = |sides: &mut Sides, value, bytes| {
            sides[side].push(value, bytes);
            Ok(())
        };
        let create = |value, bytes| {
            let mut sides: Sides = (0..count).map(|_| Group::default()).collect();
            add(&mut sides, value, bytes).map(|()| sides)
        };
        spiller.absorb(&gathering, &mut *input, create, add)?;
    }
    Ok(move || spiller.next(&gathering))
}

/// Each key with its values or, if there are several inputs, a tuple of each one's.
pub fn group(inputs: Vec<Boxed>, as_tuple: bool) -> PyResult<Boxed> {
    let mut next = gather(inputs)?;
    Ok(from_pairs(move || {
        let Some((key, mut sides)) = next()? else { return Ok(None) };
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
    let mut next = gather(inputs)?;
    Ok(from_fn(move || {
        while let Some((key, sides)) = next()? {
            if sides.iter().all(|group| group.len() > 0) {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }))
}

/// The pairs of the first input whose keys the second does not have.
pub fn unmatched(inputs: Vec<Boxed>) -> PyResult<Boxed> {
    let (mut next, mut current) = (gather(inputs)?, None::<(Obj, Group, Cursor)>);
    Ok(from_pairs(move || {
        loop {
            if let Some((key, group, cursor)) = &mut current
                && let Some(value) = cursor.next(group)?
            {
                return Ok(Some((key.clone(), value)));
            }
            let Some((key, mut sides)) = next()? else { return Ok(None) };
            let cursor = Cursor::new(&sides[0]);
            current = (sides[1].len() == 0).then(|| (key, sides.remove(0), cursor));
        }
    }))
}

/// Every pairing of a key's values. A side that is `padded` has None if it has nothing else.
pub fn join(inputs: Vec<Boxed>, padded: [bool; 2]) -> PyResult<Boxed> {
    let (mut next, mut current) = (gather(inputs)?, None::<Pairings>);
    Ok(from_pairs(move || {
        loop {
            if let Some(pairings) = &mut current
                && let Some(pair) = pairings.next()?
            {
                return Ok(Some(pair));
            }
            let Some((key, mut sides)) = next()? else { return Ok(None) };
            for (group, _) in
                sides.iter_mut().zip(padded).filter(|(it, padded)| *padded && it.len() == 0)
            {
                group.push(none(), 0);
            }
            let (lefts, rights) = (Cursor::new(&sides[0]), Cursor::new(&sides[1]));
            current =
                (sides[1].len() > 0).then_some(Pairings { key, sides, lefts, left: None, rights });
        }
    }))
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
                && let Some(right) = self.rights.next(&self.sides[1])?
            {
                return Ok(Some((self.key.clone(), object((left, right))?)));
            }
            (self.left, self.rights) =
                (self.lefts.next(&self.sides[0])?, Cursor::new(&self.sides[1]));
            if self.left.is_none() {
                return Ok(None);
            }
        }
    }
}
