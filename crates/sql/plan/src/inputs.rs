//! An operator's inputs, which copies of a plan share until one of them changes.
//!
//! Each DataFrame keeps its own plan, so without sharing a chain of steps would copy every
//! earlier step again.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use firesteel_types::with_stack;

use crate::Plan;

/// The inputs of an operator. It behaves as a vector of plans, but cloning it copies none of them.
#[derive(Clone, Default)]
pub struct Inputs(Arc<Vec<Plan>>);

impl Deref for Inputs {
    type Target = Vec<Plan>;

    fn deref(&self) -> &Vec<Plan> {
        &self.0
    }
}

impl DerefMut for Inputs {
    fn deref_mut(&mut self) -> &mut Vec<Plan> {
        Arc::make_mut(&mut self.0)
    }
}

impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        with_stack(|| self.0 == other.0)
    }
}

/// A long chain is dropped recursively, on whichever thread lets go of it last.
impl Drop for Inputs {
    fn drop(&mut self) {
        if let Some(plans) = Arc::get_mut(&mut self.0) {
            with_stack(|| plans.clear());
        }
    }
}

impl From<Vec<Plan>> for Inputs {
    fn from(plans: Vec<Plan>) -> Self {
        Self(Arc::new(plans))
    }
}

impl FromIterator<Plan> for Inputs {
    fn from_iter<I: IntoIterator<Item = Plan>>(plans: I) -> Self {
        Self(Arc::new(plans.into_iter().collect()))
    }
}

impl IntoIterator for Inputs {
    type Item = Plan;
    type IntoIter = std::vec::IntoIter<Plan>;

    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(&mut *self).into_iter()
    }
}

impl<'a> IntoIterator for &'a Inputs {
    type Item = &'a Plan;
    type IntoIter = std::slice::Iter<'a, Plan>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
