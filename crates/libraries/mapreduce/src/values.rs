//! Cuts a sorted partition into the values of each key, without holding them.

use std::cell::RefCell;
use std::iter::{self, Peekable};
use std::rc::Rc;

use firesteel::{Key, Record, Records};

type Sorted<K, V> = Peekable<Records<(K, V)>>;

/// The values of one key, which a reducer may read once, in part, or not at all.
pub struct Values<K: Record, V: Record> {
    key: K,
    sorted: Rc<RefCell<Sorted<K, V>>>,
}

impl<K: Key, V: Record> Iterator for Values<K, V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.sorted.borrow_mut().next_if(|(key, _)| *key == self.key).map(|(_, value)| value)
    }
}

pub(crate) fn groups<K: Key, V: Record>(
    sorted: Records<(K, V)>,
) -> impl Iterator<Item = (K, Values<K, V>)> {
    let sorted = Rc::new(RefCell::new(sorted.peekable()));
    let mut unread: Option<Values<K, V>> = None;
    iter::from_fn(move || {
        unread.take().into_iter().flatten().for_each(drop);
        let key = sorted.borrow_mut().peek()?.0.clone();
        let values = || Values { key: key.clone(), sorted: sorted.clone() };
        unread = Some(values());
        Some((key.clone(), values()))
    })
}
