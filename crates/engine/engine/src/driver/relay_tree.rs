//! Decides from whom each executor fetches a large broadcast, so that the driver sends it about once.
//!
//! Executors join a binary tree in the order in which they ask. Each passes the pieces on as they
//! arrive, so the last has the value soon after the first.
//!
//! Invariant: an executor keeps its place for good, and fetches only from one before it. So no two
//! can ever wait for each other.

use firesteel_scheduler::ExecutorId;

/// How many executors each should serve.
const FAN_OUT: usize = 2;

#[derive(Default)]
pub(super) struct RelayTree {
    members: Vec<Member>,
}

struct Member {
    executor: ExecutorId,
    /// Whether it has the value or is fetching it, as far as the driver knows.
    can_serve: bool,
    /// How many have been sent to it.
    served: usize,
}

impl RelayTree {
    /// The executor that `asker` should fetch from, or `None` for the driver.
    pub(super) fn choose_source(
        &mut self,
        asker: ExecutorId,
        is_alive: impl Fn(ExecutorId) -> bool,
    ) -> Option<ExecutorId> {
        let known = self.members.iter().position(|member| member.executor == asker);
        let place = known.unwrap_or_else(|| {
            self.members.push(Member { executor: asker, can_serve: true, served: 0 });
            self.members.len() - 1
        });
        self.members[place].can_serve = true;

        // The earliest that has room is the nearest to the root.
        let source = self.members[..place]
            .iter_mut()
            .filter(|member| member.can_serve && is_alive(member.executor))
            .min_by_key(|member| member.served / FAN_OUT)?;
        source.served += 1;
        Some(source.executor)
    }

    /// Sends nobody to `executor` until it has asked for the value again.
    pub(super) fn note_failure(&mut self, executor: ExecutorId) {
        for member in self.members.iter_mut().filter(|member| member.executor == executor) {
            member.can_serve = false;
        }
    }

    /// Notes that every executor drops its copy.
    pub(super) fn note_unpersisted(&mut self) {
        for member in &mut self.members {
            member.can_serve = false;
            member.served = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(tree: &mut RelayTree, asker: u64) -> Option<u64> {
        tree.choose_source(ExecutorId(asker), |_| true).map(|source| source.0)
    }

    #[test]
    fn executors_form_a_binary_tree_and_never_fetch_from_a_later_one() {
        let mut tree = RelayTree::default();
        let sources: Vec<_> = (0..6).map(|asker| ask(&mut tree, asker)).collect();
        assert_eq!(sources, [None, Some(0), Some(0), Some(1), Some(1), Some(2)]);

        tree.note_failure(ExecutorId(0));
        assert_eq!([ask(&mut tree, 2), ask(&mut tree, 1)], [Some(1), None]);
        tree.note_unpersisted();
        assert_eq!([ask(&mut tree, 4), ask(&mut tree, 5)], [None, Some(4)]);
    }
}
