//! The fields of YARN's protobuf messages that Firesteel uses. `required` means always sent.

use prost::Message;

pub(crate) const FINISHED: i32 = 6;
pub(crate) const KILLED: i32 = 8;
pub(crate) const SUCCEEDED: i32 = 1;
pub(crate) const FAILED: i32 = 2;
pub(crate) const NODE_IS_RUNNING: i32 = 2;
pub(crate) const ARCHIVE: i32 = 1;
pub(crate) const FILE: i32 = 2;
pub(crate) const VISIBLE_TO_APPLICATION: i32 = 3;

#[derive(Clone, Copy, PartialEq, Message, serde::Serialize, serde::Deserialize)]
pub(crate) struct ApplicationId {
    #[prost(int32, required, tag = 1)]
    pub id: i32,
    #[prost(int64, required, tag = 2)]
    pub cluster_timestamp: i64,
}

impl std::fmt::Display for ApplicationId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "application_{}_{:04}", self.cluster_timestamp, self.id)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AttemptId {
    #[prost(message, required, tag = 1)]
    pub application: ApplicationId,
    #[prost(int32, required, tag = 2)]
    pub number: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ContainerId {
    #[prost(message, required, tag = 2)]
    pub attempt: AttemptId,
    #[prost(int64, required, tag = 3)]
    pub id: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Resource {
    #[prost(int64, required, tag = 1)]
    pub memory_mib: i64,
    #[prost(int32, required, tag = 2)]
    pub cores: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Priority {
    #[prost(int32, required, tag = 1)]
    pub priority: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NodeId {
    #[prost(string, required, tag = 1)]
    pub host: String,
    #[prost(int32, required, tag = 2)]
    pub port: i32,
}

impl NodeId {
    pub(crate) fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Token {
    #[prost(bytes, required, tag = 1)]
    pub identifier: Vec<u8>,
    #[prost(bytes, required, tag = 2)]
    pub password: Vec<u8>,
    #[prost(string, required, tag = 3)]
    pub kind: String,
    #[prost(string, required, tag = 4)]
    pub service: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Container {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(message, required, tag = 2)]
    pub node: NodeId,
    #[prost(message, required, tag = 6)]
    pub token: Token,
    #[prost(int64, required, tag = 8)]
    pub request_id: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ContainerStatus {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(string, required, tag = 3)]
    pub diagnostics: String,
    #[prost(int32, required, tag = 4)]
    pub exit_status: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ResourceRequest {
    #[prost(message, required, tag = 1)]
    pub priority: Priority,
    #[prost(string, required, tag = 2)]
    pub place: String,
    #[prost(message, required, tag = 3)]
    pub size: Resource,
    #[prost(int32, required, tag = 4)]
    pub containers: i32,
    #[prost(bool, required, tag = 5)]
    pub relax_locality: bool,
    #[prost(string, optional, tag = 6)]
    pub node_label: Option<String>,
    #[prost(int64, required, tag = 8)]
    pub request_id: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Url {
    #[prost(string, required, tag = 1)]
    pub scheme: String,
    #[prost(string, optional, tag = 2)]
    pub host: Option<String>,
    #[prost(int32, optional, tag = 3)]
    pub port: Option<i32>,
    #[prost(string, required, tag = 4)]
    pub file: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct LocalResource {
    #[prost(message, required, tag = 1)]
    pub url: Url,
    #[prost(int64, required, tag = 2)]
    pub size: i64,
    #[prost(int64, required, tag = 3)]
    pub timestamp: i64,
    #[prost(int32, required, tag = 4)]
    pub kind: i32,
    #[prost(int32, required, tag = 5)]
    pub visibility: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NamedResource {
    #[prost(string, required, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub resource: LocalResource,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Launch {
    #[prost(message, repeated, tag = 1)]
    pub resources: Vec<NamedResource>,
    #[prost(string, repeated, tag = 5)]
    pub command: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SubmissionContext {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, required, tag = 2)]
    pub name: String,
    #[prost(string, required, tag = 3)]
    pub queue: String,
    #[prost(message, required, tag = 5)]
    pub master: Launch,
    #[prost(bool, required, tag = 7)]
    pub is_unmanaged: bool,
    #[prost(int32, optional, tag = 8)]
    pub max_attempts: Option<i32>,
    #[prost(message, required, tag = 9)]
    pub size: Resource,
    #[prost(string, required, tag = 10)]
    pub kind: String,
    #[prost(string, repeated, tag = 12)]
    pub tags: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ApplicationReport {
    #[prost(string, required, tag = 5)]
    pub host: String,
    #[prost(int32, required, tag = 8)]
    pub state: i32,
    #[prost(string, required, tag = 10)]
    pub diagnostics: String,
    #[prost(int32, required, tag = 13)]
    pub final_status: i32,
    #[prost(message, optional, tag = 19)]
    pub master_token: Option<Token>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NewApplication {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(message, required, tag = 2)]
    pub largest: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Submit {
    #[prost(message, required, tag = 1)]
    pub context: SubmissionContext,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AboutApplication {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ReportAnswer {
    #[prost(message, required, tag = 1)]
    pub report: ApplicationReport,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Kill {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, required, tag = 2)]
    pub diagnostics: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Register {
    #[prost(string, required, tag = 1)]
    pub host: String,
    #[prost(int32, required, tag = 2)]
    pub port: i32,
    #[prost(string, required, tag = 3)]
    pub tracking_url: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Registered {
    #[prost(message, required, tag = 1)]
    pub largest: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Allocate {
    #[prost(message, repeated, tag = 1)]
    pub ask: Vec<ResourceRequest>,
    #[prost(message, repeated, tag = 2)]
    pub release: Vec<ContainerId>,
    #[prost(int32, required, tag = 4)]
    pub response_id: i32,
    #[prost(float, required, tag = 5)]
    pub progress: f32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NodeToken {
    #[prost(message, required, tag = 1)]
    pub node: NodeId,
    #[prost(message, required, tag = 2)]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Allocated {
    #[prost(int32, required, tag = 2)]
    pub response_id: i32,
    #[prost(message, repeated, tag = 3)]
    pub containers: Vec<Container>,
    #[prost(message, repeated, tag = 4)]
    pub completed: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = 9)]
    pub node_tokens: Vec<NodeToken>,
    #[prost(message, optional, tag = 12)]
    pub master_token: Option<Token>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Finish {
    #[prost(string, required, tag = 1)]
    pub diagnostics: String,
    #[prost(int32, required, tag = 3)]
    pub final_status: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Finished {
    #[prost(bool, required, tag = 1)]
    pub is_unregistered: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct StartContainer {
    #[prost(message, required, tag = 1)]
    pub launch: Launch,
    #[prost(message, required, tag = 2)]
    pub token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct StartContainers {
    #[prost(message, repeated, tag = 1)]
    pub requests: Vec<StartContainer>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Exception {
    #[prost(string, required, tag = 1)]
    pub message: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct FailedStart {
    #[prost(message, required, tag = 2)]
    pub exception: Exception,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct StartedContainers {
    #[prost(message, repeated, tag = 3)]
    pub failed: Vec<FailedStart>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AboutNodes {
    #[prost(int32, repeated, packed = "false", tag = 1)]
    pub states: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct NodeReport {
    #[prost(message, required, tag = 1)]
    pub node: NodeId,
    #[prost(string, required, tag = 3)]
    pub rack: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Nodes {
    #[prost(message, repeated, tag = 1)]
    pub nodes: Vec<NodeReport>,
}

impl From<Token> for firesteel_hadoop::Token {
    fn from(token: Token) -> Self {
        Self::new(token.identifier, token.password, token.kind, token.service)
    }
}

impl From<firesteel_cluster::Size> for Resource {
    fn from(size: firesteel_cluster::Size) -> Self {
        Self { memory_mib: size.memory_mib as i64, cores: size.cores as i32 }
    }
}
