//! Calls to one Hadoop service, at whichever of its addresses is the active one.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use futures::lock::Mutex;
use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use prost::Message;

use crate::{Site, Token};

/// A client. A server's exception is an error of kind `Other` that starts with its class's name.
pub struct Rpc {
    protocol: &'static str,
    addresses: Vec<String>,
    configuration: Configuration,
    user: Option<String>,
    principal: Option<String>,
    token: Option<Token>,
    /// The index of the address that is in use, and the connection to it.
    active: Mutex<(usize, Option<Arc<RpcConnection<()>>>)>,
}

impl Rpc {
    /// It connects on the first call. There is at least one address.
    pub fn new(site: &Site, protocol: &'static str, addresses: Vec<String>) -> io::Result<Self> {
        Ok(Self {
            protocol,
            addresses,
            configuration: site.native()?,
            user: site.user().map(str::to_owned),
            principal: site.get("dfs.namenode.kerberos.principal").map(str::to_owned),
            token: None,
            active: Mutex::default(),
        })
    }

    /// Authenticates with `token` from the next connection on.
    pub fn set_token(&mut self, token: Token) {
        (self.token, self.user) = (Some(token), None);
    }

    /// The address that last answered, or else the first.
    pub fn address(&self) -> &str {
        &self.addresses[firesteel_cluster::blocking::wait(self.active.lock()).0]
    }

    /// Makes a call, and waits for its answer.
    pub fn call<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> io::Result<R> {
        firesteel_cluster::blocking::wait(self.send(method, request))
    }

    /// Makes a call that can safely be repeated.
    pub async fn send<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> io::Result<R> {
        let (request, mut tries_left) =
            (request.encode_length_delimited_to_vec(), self.addresses.len());
        loop {
            let (index, connection) = self.connection().await;
            let answer = match connection {
                Ok(open) => open.call(method, &request).await.map_err(|error| error.into_error()),
                Err(error) => Err(error),
            };
            let error = match answer {
                Ok(bytes) => return Ok(R::decode_length_delimited(bytes)?),
                Err(error) => explain(&self.addresses[index], error),
            };
            if error.kind() == ErrorKind::Other {
                return Err(error);
            }
            let mut active = self.active.lock().await;
            if active.0 == index {
                *active = ((index + 1) % self.addresses.len(), None);
            }
            tries_left -= 1;
            if tries_left == 0 {
                return Err(error);
            }
        }
    }

    async fn connection(&self) -> (usize, Result<Arc<RpcConnection<()>>, HadoopError>) {
        let (index, known) = &mut *self.active.lock().await;
        if let Some(connection) = known.as_ref().filter(|connection| connection.is_alive()) {
            return (*index, Ok(connection.clone()));
        }
        let (address, runtime) = (&self.addresses[*index], firesteel_cluster::blocking::runtime());
        let settings = RpcConnectionSettings {
            protocol: self.protocol,
            token_kind: "",
            token_service: address,
            effective_user: self.user.clone(),
            auth: None,
            token_service_aliases: &[],
            token: self.token.clone(),
            server_principal: self.principal.clone().map(KerberosServerPrincipal::Configured),
        };
        let opened = RpcConnection::connect(address, settings, None, &self.configuration, runtime);
        (*index, opened.await.map(|connection| known.insert(Arc::new(connection)).clone()))
    }
}

fn explain(address: &str, error: HadoopError) -> io::Error {
    match error {
        HadoopError::RPCError(class, message) | HadoopError::FatalRPCError(class, message) => {
            let class = class.rsplit('.').next().unwrap_or_default();
            let is_standby = class == "StandbyException";
            let kind = if is_standby { ErrorKind::ResourceBusy } else { ErrorKind::Other };
            let first_line = message.lines().next().unwrap_or_default();
            io::Error::new(kind, format!("{class}: {first_line}"))
        }
        HadoopError::IOError(error) => {
            io::Error::new(ErrorKind::NotConnected, format!("cannot reach {address}: {error}"))
        }
        other => io::Error::other(format!("{address}: {other}")),
    }
}
