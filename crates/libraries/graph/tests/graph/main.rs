//! Graphs on real threads and real executor processes. `tests/python/test_models.py` compares the
//! algorithms with NetworkX.

mod algorithms;
mod edge_lists;
mod long_runs;
mod pregel;
mod properties;
mod support;
