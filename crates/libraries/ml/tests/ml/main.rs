//! Models on real threads and real executor processes. `tests/python/test_models.py` compares them
//! with scikit-learn's.

mod bad_input;
mod fitting;
mod libsvm;
mod saving;
mod support;
