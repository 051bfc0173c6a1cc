//! The `Config` call, which is behind `spark.conf`.

use firesteel_session::Session;
use firesteel_types::{Result, runtime};

use crate::convert::required;
use crate::proto::KeyValue;
use crate::proto::config_request::Operation;
use crate::proto::config_request::operation::OpType;

/// Changes or reads the session's settings, and gives those that were asked for.
pub(crate) fn apply(session: &Session, operation: &Option<Operation>) -> Result<Vec<KeyValue>> {
    let mut answers = Vec::new();
    let mut answer = |key: &str, value| answers.push(KeyValue { key: key.to_owned(), value });
    match required(&required(operation)?.op_type)? {
        OpType::Set(set) => {
            for pair in &set.pairs {
                // A builder asks for errors to be ignored. That is granted only for the engine's
                // own settings, which are fixed by now and cannot change an answer.
                if !(set.silent() && Session::is_the_engines(&pair.key)) {
                    session.set(&pair.key, pair.value())?;
                }
            }
        }
        OpType::Unset(unset) => {
            for key in &unset.keys {
                session.unset(key);
            }
        }
        OpType::Get(get) => {
            for key in &get.keys {
                let value = session.setting(key).ok_or_else(|| {
                    runtime!("SQL_CONF_NOT_FOUND", "{key} has not been set. Pass a default.")
                })?;
                answer(key, Some(value));
            }
        }
        OpType::GetOption(get) => {
            for key in &get.keys {
                answer(key, session.setting(key));
            }
        }
        OpType::GetWithDefault(get) => {
            for KeyValue { key, value: default } in &get.pairs {
                answer(key, session.chosen(key).or(default.clone()));
            }
        }
        OpType::GetAll(get) => {
            for (key, value) in session.all_chosen() {
                if let Some(rest_of_key) = key.strip_prefix(get.prefix()) {
                    answer(rest_of_key, Some(value));
                }
            }
        }
        OpType::IsModifiable(asked) => {
            for key in &asked.keys {
                answer(key, Some(Session::is_modifiable(key).to_string()));
            }
        }
    }
    Ok(answers)
}
