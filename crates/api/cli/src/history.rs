//! `firesteel history`: serves the UI's pages from event logs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use firesteel_engine::{Config, serve_history};

use crate::{Outcome, serve_until_stopped};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// A folder of event logs
    folder: PathBuf,
    /// The address to listen on; beyond loopback it uses TLS and a token
    #[arg(long)]
    host: Option<String>,
    /// 0 picks a free one
    #[arg(long, default_value_t = 18080)]
    port: u16,
    /// Any setting
    #[arg(long, short, value_name = "KEY=VALUE", value_parser = setting)]
    conf: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub(crate) fn run(flags: Flags, defaults: BTreeMap<String, String>) -> Outcome {
    let host = flags.host.map(|host| ("spark.firesteel.ui.bindAddress".to_owned(), host));
    let settings = defaults.into_iter().chain(flags.conf).chain(host);
    let config = settings.fold(Config::from_env()?, |config, (key, value)| config.set(key, value));
    let server = serve_history(&config.set("spark.ui.port", flags.port), &flags.folder)?;
    serve_until_stopped(&format!(
        "The history of {} is at {}",
        flags.folder.display(),
        server.url()
    ))
}
