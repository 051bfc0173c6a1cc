//! The settings of the web UI, and the certificate that it shares with the Spark Connect server.

use std::fs;
use std::net::IpAddr;

use firesteel_cluster::{Certificate, host_name, resolve};
use firesteel_ui::ServerOptions;

use super::values::{address, count, path, port};
use super::{Config, invalid};
use crate::Result;

const CERTIFICATE: &str = "spark.firesteel.tls.certificateFile";

impl Config {
    pub(crate) fn ui_server(&self) -> Result<ServerOptions> {
        const TOKEN: &str = "spark.firesteel.ui.tokenFile";
        let token = self.optional(TOKEN, path)?.map(fs::read_to_string).transpose();
        let host = self.value("spark.firesteel.ui.bindAddress", address)?;
        let name = self.public_name();
        Ok(ServerOptions {
            tls: self.certificate(host, &name)?.map(|it| it.server_config("http/1.1")),
            host,
            name,
            port: self.value("spark.ui.port", port)?,
            retries: self.value("spark.port.maxRetries", port)?,
            token: token.map_err(|error| invalid(TOKEN, error))?.map(|it| it.trim().to_owned()),
        })
    }

    /// What other machines call this one.
    pub fn public_name(&self) -> String {
        self.get("spark.driver.host").map_or_else(host_name, str::to_owned)
    }

    /// The certificate of a server that listens on `host`, and that clients call `name`. There is
    /// none on loopback, unless one is set.
    pub fn certificate(&self, host: IpAddr, name: &str) -> Result<Option<Certificate>> {
        let certificate = match self.optional(CERTIFICATE, path)? {
            Some(chain) => {
                let key = self.optional("spark.firesteel.tls.keyFile", path)?;
                Certificate::from_files(&chain, key.as_ref().unwrap_or(&chain))
            }
            None if host.is_loopback() => return Ok(None),
            None => Certificate::self_signed(&names_of_this_machine(host, name)),
        };
        certificate.map(Some).map_err(|error| invalid(CERTIFICATE, error))
    }

    /// The UI reads them from the application's first event, so that a replay keeps as much.
    pub(crate) fn check_ui_limits(&self) -> Result<()> {
        let check = |what| self.value(&format!("spark.ui.retained{what}"), count).map(drop);
        ["Jobs", "Stages", "Tasks", "DeadExecutors"].into_iter().try_for_each(check)
    }
}

/// The names and addresses by which a client may reach a server, through a tunnel or not.
fn names_of_this_machine(host: IpAddr, name: &str) -> Vec<String> {
    let mut names =
        Vec::from([name, &host_name(), "localhost", "127.0.0.1", "::1"].map(str::to_owned));
    if host.is_unspecified() {
        names.extend(resolve(&format!("{name}:0")).map(|found| found.ip().to_string()));
    } else {
        names.push(host.to_string());
    }
    names.sort();
    names.dedup();
    names
}
