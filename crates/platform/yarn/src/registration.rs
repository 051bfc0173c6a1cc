//! An ApplicationMaster's line to the ResourceManager's scheduler.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io, thread};

use firesteel_cluster::host_name;
use firesteel_hadoop::{Credentials, Rpc, SerializedFormat, Site, Token};

use crate::client::addresses;
use crate::messages::{
    self, Allocate, Allocated, ContainerId, Finish, Finished, Register, Registered, Resource,
    ResourceRequest,
};

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
const TOKEN_KIND: &str = "YARN_AM_RM_TOKEN";

pub(crate) struct Registration {
    scheduler: Rpc,
    /// In a container, the file that its token came from.
    token_file: Option<PathBuf>,
    response_id: i32,
}

impl Registration {
    pub(crate) fn new(site: &Site, token: Token) -> io::Result<Self> {
        let mut scheduler = Rpc::new(site, PROTOCOL, addresses(site, "scheduler.address", 8030))?;
        scheduler.set_token(token);
        Ok(Self { scheduler, token_file: None, response_id: 0 })
    }

    pub(crate) fn of_this_container(site: &Site) -> io::Result<Self> {
        let file = PathBuf::from(env::var_os("HADOOP_TOKEN_FILE_LOCATION").unwrap_or_default());
        let token = Token::read_token_file(&file)?.into_iter().find(|it| it.kind() == TOKEN_KIND);
        let token =
            token.ok_or(io::Error::other("this container is not an ApplicationMaster's"))?;
        Ok(Self { token_file: Some(file), ..Self::new(site, token)? })
    }

    /// Gives the size of the queue's largest container.
    pub(crate) fn register(&mut self) -> io::Result<Resource> {
        let request = Register { host: host_name(), port: -1, tracking_url: String::new() };
        let Registered { largest } = self.scheduler.call("registerApplicationMaster", &request)?;
        self.response_id = 0;
        Ok(largest)
    }

    /// Also the heartbeat. After an error, repeating it loses no answer.
    pub(crate) fn allocate(
        &mut self,
        ask: Vec<ResourceRequest>,
        release: Vec<ContainerId>,
    ) -> io::Result<Allocated> {
        let request = Allocate { ask, release, response_id: self.response_id, progress: 0.1 };
        let mut answer: Allocated = self.scheduler.call("allocate", &request)?;
        self.response_id = answer.response_id;
        if let Some(token) = answer.master_token.take() {
            self.renew(token.into())?;
        }
        Ok(answer)
    }

    /// Ends the application, and with it every container.
    pub(crate) fn finish(&self, failure: Option<String>) -> io::Result<()> {
        let final_status = if failure.is_some() { messages::FAILED } else { messages::SUCCEEDED };
        let request = Finish { diagnostics: failure.unwrap_or_default(), final_status };
        // It says no until it has stored the outcome.
        for _ in 0..300 {
            let answer: Finished = self.scheduler.call("finishApplicationMaster", &request)?;
            if answer.is_unregistered {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(100));
        }
        Err(io::Error::other("YARN has not recorded the application's end"))
    }

    /// YARN changes the token daily, and the process that reports the outcome needs the latest.
    fn renew(&mut self, token: Token) -> io::Result<()> {
        self.scheduler.set_token(token.clone());
        let Some(file) = &self.token_file else { return Ok(()) };
        let mut credentials = Credentials::new();
        credentials.add_token(TOKEN_KIND, token);
        fs::write(file, credentials.to_bytes(SerializedFormat::Writable))
    }
}
