//! The settings of the web UI.

use std::fs;

use firesteel_ui::ServerOptions;

use super::values::{address, count, path, port};
use super::{Config, invalid};
use crate::Result;

impl Config {
    pub(crate) fn ui_server(&self) -> Result<ServerOptions> {
        const TOKEN: &str = "spark.firesteel.ui.tokenFile";
        let token = self.optional(TOKEN, path)?.map(fs::read_to_string).transpose();
        Ok(ServerOptions {
            host: self.value("spark.firesteel.ui.bindAddress", address)?,
            name: self
                .get("spark.driver.host")
                .map_or_else(firesteel_cluster::host_name, str::to_owned),
            port: self.value("spark.ui.port", port)?,
            retries: self.value("spark.port.maxRetries", port)?,
            token: token.map_err(|error| invalid(TOKEN, error))?.map(|it| it.trim().to_owned()),
        })
    }

    /// The UI reads them from the application's first event, so that a replay keeps as much.
    pub(crate) fn check_ui_limits(&self) -> Result<()> {
        let check = |what| self.value(&format!("spark.ui.retained{what}"), count).map(drop);
        ["Jobs", "Stages", "Tasks", "DeadExecutors"].into_iter().try_for_each(check)
    }
}
