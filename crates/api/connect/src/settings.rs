//! `spark.conf`.

use firesteel_session::Session;
use firesteel_types::{Result, runtime};

use crate::convert::incomplete;
use crate::proto::KeyValue;
use crate::proto::config_request::Operation;
use crate::proto::config_request::operation::OpType;

pub(crate) fn apply(session: &Session, operation: Option<Operation>) -> Result<Vec<KeyValue>> {
    let each = |keys: Vec<String>, value: &dyn Fn(&str) -> Result<Option<String>>| {
        keys.into_iter().map(|key| Ok(KeyValue { value: value(&key)?, key })).collect()
    };
    match operation.and_then(|it| it.op_type).ok_or_else(incomplete)? {
        // A builder asks for silence. It gets that only for what cannot change an answer.
        OpType::Set(set) => set
            .pairs
            .iter()
            .filter(|pair| !(set.silent() && Session::is_the_engines(&pair.key)))
            .try_for_each(|pair| session.set(&pair.key, pair.value()))
            .map(|()| Vec::new()),
        OpType::Unset(it) => {
            it.keys.iter().for_each(|key| session.unset(key));
            Ok(Vec::new())
        }
        OpType::Get(it) => each(it.keys, &|key| {
            session.setting(key).map(Some).ok_or_else(|| {
                runtime!("SQL_CONF_NOT_FOUND", "{key} has not been set. Pass a default.")
            })
        }),
        OpType::GetOption(it) => each(it.keys, &|key| Ok(session.setting(key))),
        OpType::IsModifiable(it) => {
            each(it.keys, &|key| Ok(Some(Session::is_modifiable(key).to_string())))
        }
        OpType::GetWithDefault(it) => Ok(it
            .pairs
            .into_iter()
            .map(|pair| KeyValue { value: session.chosen(&pair.key).or(pair.value), key: pair.key })
            .collect()),
        OpType::GetAll(it) => {
            let within = |(key, value): (String, String)| {
                Some(KeyValue { key: key.strip_prefix(it.prefix())?.into(), value: Some(value) })
            };
            Ok(session.all_chosen().into_iter().filter_map(within).collect())
        }
    }
}
