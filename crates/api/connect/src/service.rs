//! The gRPC service: a method for each call of the protocol.

use std::sync::Arc;

use firesteel_types::{runtime, unsupported};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::client::{Client, JobProperties, new_id};
use crate::connections::Origin;
use crate::execute::Execution;
use crate::operation::Operation;
use crate::proto::execute_plan_request::request_option::RequestOption;
use crate::proto::get_status_response::OperationStatus;
use crate::proto::get_status_response::operation_status::OperationState;
use crate::proto::interrupt_request::Interrupt;
use crate::proto::release_execute_request::Release;
use crate::proto::spark_connect_service_server::SparkConnectService;
use crate::proto::*;
use crate::server::Clients;
use crate::{analyze, errors, settings};

/// The driver's own program sends its thread's job group, import path and so on here, as JSON.
const PROPERTIES_HEADER: &str = "firesteel-properties-bin";

type Reply<T> = Result<Response<T>, Status>;
type ResponseStream = ReceiverStream<Result<ExecutePlanResponse, Status>>;

pub(crate) struct Service {
    pub(crate) clients: Arc<Clients>,
}

/// A successful reply with these fields, and with the two session ids that every reply has.
macro_rules! reply {
    ($client:ident, $message:ident { $($fields:tt)* }) => {
        Ok(Response::new($message {
            session_id: $client.id.clone(),
            server_side_session_id: $client.server_side_id.clone(),
            $($fields)*
        }))
    };
}

impl Service {
    fn client(&self, user: &Option<UserContext>, session_id: &str) -> Arc<Client> {
        self.clients.get(user_id(user), session_id)
    }

    /// The properties for a request's jobs. A remote client may not choose any.
    fn job_properties<T>(&self, request: &Request<T>) -> JobProperties {
        let mut properties = self.clients.default_properties.clone();
        if self.clients.is_private
            && let Some(header) = request.metadata().get_bin(PROPERTIES_HEADER)
            && let Ok(json) = header.to_bytes()
            && let Ok(sent) = serde_json::from_slice::<JobProperties>(&json)
        {
            properties.extend(sent);
        }
        properties
    }
}

fn user_id(user: &Option<UserContext>) -> &str {
    user.as_ref().map_or("", |user| &user.user_id)
}

/// Fails if the client last saw another session under its id. A client that has lost its session
/// must not go on in an empty one.
fn check_same_session(client: &Client, observed_id: &Option<String>) -> Result<(), Status> {
    if observed_id.as_ref().is_some_and(|id| *id != client.server_side_id) {
        let error =
            runtime!("INVALID_HANDLE.SESSION_CHANGED", "The session has ended. Create another.");
        return Err(client.status(&error));
    }
    Ok(())
}

fn is_reattachable(request: &ExecutePlanRequest) -> bool {
    request.request_options.iter().any(|option| match option.request_option {
        Some(RequestOption::ReattachOptions(options)) => options.reattachable,
        _ => false,
    })
}

/// A stream of the operation's responses, from the number `first` on.
fn response_stream(
    client: Arc<Client>,
    operation: Arc<Operation>,
    first: usize,
    origin: Option<Origin>,
) -> ResponseStream {
    let (sender, receiver) = mpsc::channel(1);
    let attachment = operation.attach(origin);
    tokio::spawn(async move {
        attachment.forward(first, &sender).await;
        // Nobody can come back for the rest.
        if !operation.is_reattachable {
            client.release_operation(&operation.id);
        }
    });
    ReceiverStream::new(receiver)
}

fn operation_status(client: &Client, operation_id: String) -> OperationStatus {
    let state = match client.operation(&operation_id).map(|operation| operation.succeeded()) {
        None => OperationState::Unknown,
        Some(None) => OperationState::Running,
        Some(Some(true)) => OperationState::Succeeded,
        Some(Some(false)) => OperationState::Failed,
    };
    OperationStatus { operation_id, state: state.into(), extensions: Vec::new() }
}

#[tonic::async_trait]
impl SparkConnectService for Service {
    type ExecutePlanStream = ResponseStream;
    type ReattachExecuteStream = ResponseStream;

    async fn execute_plan(&self, request: Request<ExecutePlanRequest>) -> Reply<ResponseStream> {
        let origin = request.extensions().get::<Origin>().cloned();
        let properties = self.job_properties(&request);
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        check_same_session(&client, &message.client_observed_server_side_session_id)?;

        let is_reattachable = is_reattachable(&message);
        let id = message.operation_id.unwrap_or_else(new_id);
        let operation = client
            .add_operation(Operation::new(id, message.tags, is_reattachable))
            .map_err(|error| client.status(&error))?;
        let stream = response_stream(client.clone(), operation.clone(), 0, origin);
        spawn_blocking(move || {
            let outcome = client.run_request(properties, Some(&operation), |request| {
                Execution { client: &client, operation: &operation, request }.run(&message.plan)
            });
            operation.finish(outcome);
        });
        Ok(Response::new(stream))
    }

    async fn reattach_execute(
        &self,
        request: Request<ReattachExecuteRequest>,
    ) -> Reply<ResponseStream> {
        let origin = request.extensions().get::<Origin>().cloned();
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        check_same_session(&client, &message.client_observed_server_side_session_id)?;

        let id = &message.operation_id;
        let Some(operation) = client.operation(id) else {
            let error =
                runtime!("INVALID_HANDLE.OPERATION_NOT_FOUND", "There is no operation {id}.");
            return Err(client.status(&error));
        };
        let last_received = message.last_response_id().parse::<usize>();
        let first = last_received.map_or(0, |last| last.saturating_add(1));
        Ok(Response::new(response_stream(client, operation, first, origin)))
    }

    async fn release_execute(
        &self,
        request: Request<ReleaseExecuteRequest>,
    ) -> Reply<ReleaseExecuteResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        let operation = client.operation(&message.operation_id);
        match (&message.release, &operation) {
            (Some(Release::ReleaseUntil(until)), Some(operation)) => {
                if let Ok(number) = until.response_id.parse() {
                    operation.release_through(number);
                }
            }
            _ => client.release_operation(&message.operation_id),
        }
        let operation_id = operation.map(|operation| operation.id.clone());
        reply!(client, ReleaseExecuteResponse { operation_id })
    }

    async fn analyze_plan(
        &self,
        request: Request<AnalyzePlanRequest>,
    ) -> Reply<AnalyzePlanResponse> {
        let properties = self.job_properties(&request);
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        check_same_session(&client, &message.client_observed_server_side_session_id)?;

        // Resolving may list files or infer a schema, so it must not hold up the server's threads.
        let answering = spawn_blocking(move || {
            let answer = client.run_request(properties, None, |request| {
                analyze::answer(request, &message.analyze)
            })?;
            reply!(client, AnalyzePlanResponse { result: Some(answer) })
        });
        answering.await.map_err(|error| Status::aborted(error.to_string()))?
    }

    async fn config(&self, request: Request<ConfigRequest>) -> Reply<ConfigResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        let pairs = settings::apply(&client.session, &message.operation)
            .map_err(|error| client.status(&error))?;
        reply!(client, ConfigResponse { pairs, warnings: Vec::new() })
    }

    async fn interrupt(&self, request: Request<InterruptRequest>) -> Reply<InterruptResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        let interrupted_ids = client.interrupt(|operation| match &message.interrupt {
            Some(Interrupt::OperationTag(tag)) => operation.tags.contains(tag),
            Some(Interrupt::OperationId(id)) => operation.id == *id,
            None => true,
        });
        reply!(client, InterruptResponse { interrupted_ids })
    }

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        let ids = match message.operation_status {
            None => Vec::new(),
            // An empty list asks for all of them.
            Some(asked) if asked.operation_ids.is_empty() => {
                client.operations.lock().keys().cloned().collect()
            }
            Some(asked) => asked.operation_ids,
        };
        let operation_statuses = ids.into_iter().map(|id| operation_status(&client, id)).collect();
        reply!(client, GetStatusResponse { operation_statuses, extensions: Vec::new() })
    }

    async fn fetch_error_details(
        &self,
        request: Request<FetchErrorDetailsRequest>,
    ) -> Reply<FetchErrorDetailsResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        let (root_error_idx, errors) = match client.long_error(&message.error_id) {
            Some(error) => (Some(0), vec![errors::details(&error)]),
            None => (None, Vec::new()),
        };
        reply!(client, FetchErrorDetailsResponse { root_error_idx, errors })
    }

    async fn clone_session(
        &self,
        request: Request<CloneSessionRequest>,
    ) -> Reply<CloneSessionResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        let new_session_id = message.new_session_id.unwrap_or_else(new_id);
        let clone = Client::new(&new_session_id, client.session.copy());
        self.clients
            .add_clone(user_id(&message.user_context), &clone)
            .map_err(|error| client.status(&error))?;
        let new_server_side_session_id = clone.server_side_id.clone();
        reply!(client, CloneSessionResponse { new_session_id, new_server_side_session_id })
    }

    async fn release_session(
        &self,
        request: Request<ReleaseSessionRequest>,
    ) -> Reply<ReleaseSessionResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        self.clients.end_sessions(|known| known.server_side_id == client.server_side_id);
        reply!(client, ReleaseSessionResponse {})
    }

    async fn add_artifacts(
        &self,
        _: Request<Streaming<AddArtifactsRequest>>,
    ) -> Reply<AddArtifactsResponse> {
        let error = unsupported!(
            "artifacts from remote clients; start the server with --py-files or --files"
        );
        Err(Status::unimplemented(error.to_string()))
    }

    async fn artifact_status(
        &self,
        request: Request<ArtifactStatusesRequest>,
    ) -> Reply<ArtifactStatusesResponse> {
        let message = request.into_inner();
        let client = self.client(&message.user_context, &message.session_id);
        // None can be added, so each has the default status: that it does not exist.
        let statuses = message.names.into_iter().map(|name| (name, Default::default())).collect();
        reply!(client, ArtifactStatusesResponse { statuses })
    }
}
