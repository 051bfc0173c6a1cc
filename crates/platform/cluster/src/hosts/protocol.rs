//! What a driver and a worker say to each other. They may be different builds, so it is JSON, and
//! its version is part of the handshake.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::credentials::Token;
use crate::frames::{Receiver, Sender};
use crate::manager::{Payload, Size};
use crate::patience::Patience;

/// How long a call to a worker, or a message that the kernel will not take, may wait.
pub(crate) const BRIEFLY: Patience = Patience { silence: Duration::from_secs(5), abort: &|| false };

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWorker {
    /// After this much silence the driver counts as gone.
    Timeout(Duration),
    Start(Box<Order>),
    End(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub application: String,
    pub executor: u64,
    pub size: Size,
    pub payload: Payload,
    pub environment: BTreeMap<String, String>,
    pub driver: String,
    pub secret: Token,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromWorker {
    /// Sent first, and then as a heartbeat.
    Offer(Offer),
    /// Another application was quicker.
    NoRoom(u64),
    Ended {
        executor: u64,
        reason: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub host: String,
    pub total: Size,
    /// What other applications leave.
    pub available: Size,
}

pub(crate) fn send(sender: &mut Sender, message: &impl Serialize) -> io::Result<()> {
    sender.send(&[&serde_json::to_vec(message)?], Some(BRIEFLY))?;
    sender.flush(Some(BRIEFLY))
}

pub(crate) fn receive<M: DeserializeOwned>(
    receiver: &mut Receiver,
    patience: Option<Patience>,
) -> io::Result<M> {
    Ok(serde_json::from_slice(&receiver.receive(patience)?)?)
}
