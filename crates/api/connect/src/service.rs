//! The protocol's calls.

use std::sync::Arc;

use firesteel_types::{runtime, unsupported};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::client::{Client, Properties, new_id};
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

/// The driver's own program sends its thread's job group, import path and so on here, as JSON.
const PROPERTIES_HEADER: &str = "firesteel-properties-bin";

type Reply<T> = Result<Response<T>, Status>;
type Responses = ReceiverStream<Result<ExecutePlanResponse, Status>>;

pub(crate) struct Service(pub(crate) Arc<Clients>);

fn user(context: &Option<UserContext>) -> &str {
    context.as_ref().map_or("", |it| &it.user_id)
}

macro_rules! client {
    ($service:ident, $request:expr) => {
        $service.0.get(user(&$request.user_context), &$request.session_id)
    };
}

/// Every reply names its session twice.
macro_rules! reply {
    ($client:ident, $message:ident { $($fields:tt)* }) => {
        Ok(Response::new($message { session_id: $client.id.clone(), server_side_session_id: $client.server_side_id.clone(), $($fields)* }))
    };
}

impl Service {
    fn properties<T>(&self, request: &Request<T>) -> Properties {
        let sent = request.metadata().get_bin(PROPERTIES_HEADER).filter(|_| self.0.is_private);
        let sent: Option<Properties> =
            sent.and_then(|it| serde_json::from_slice(&it.to_bytes().ok()?).ok());
        self.0.properties.clone().into_iter().chain(sent.unwrap_or_default()).collect()
    }
}

/// A client that has lost its session must not go on in an empty one.
fn check_session(client: &Client, observed: &Option<String>) -> Result<(), Status> {
    let is_the_same = observed.as_ref().is_none_or(|id| *id == client.server_side_id);
    is_the_same.then_some(()).ok_or_else(|| {
        client.status(&runtime!(
            "INVALID_HANDLE.SESSION_CHANGED",
            "The session has ended. Create another."
        ))
    })
}

fn responses(
    client: Arc<Client>,
    operation: Arc<Operation>,
    first: usize,
    origin: Option<Origin>,
) -> Reply<Responses> {
    let (sender, receiver) = mpsc::channel(1);
    let attachment = operation.attach(origin);
    tokio::spawn(async move {
        for number in first.. {
            let next = tokio::select! { next = operation.response(number) => next, () = sender.closed() => None };
            let Some(next) = next else { break };
            if !operation.is_reattachable {
                operation.release_through(number);
            }
            if (next.is_err(), sender.send(next).await.is_err()) != (false, false) {
                break;
            }
        }
        drop(attachment);
        if !operation.is_reattachable {
            client.forget(&operation.id);
        }
    });
    Ok(Response::new(ReceiverStream::new(receiver)))
}

#[tonic::async_trait]
impl SparkConnectService for Service {
    type ExecutePlanStream = Responses;
    type ReattachExecuteStream = Responses;

    async fn execute_plan(&self, request: Request<ExecutePlanRequest>) -> Reply<Responses> {
        let origin = request.extensions().get().cloned();
        let (properties, request) = (self.properties(&request), request.into_inner());
        let client = client!(self, request);
        check_session(&client, &request.client_observed_server_side_session_id)?;
        let is_reattachable = request.request_options.iter().any(|it| matches!(it.request_option, Some(RequestOption::ReattachOptions(it)) if it.reattachable));
        let operation = Arc::new(Operation::new(
            request.operation_id.unwrap_or_else(new_id),
            request.tags,
            is_reattachable,
        ));
        if !Arc::ptr_eq(
            client.operations.lock().entry(operation.id.clone()).or_insert(operation.clone()),
            &operation,
        ) {
            return Err(client.status(&runtime!(
                "INVALID_HANDLE.OPERATION_ALREADY_EXISTS",
                "The operation {} has started already.",
                operation.id
            )));
        }
        let reply = responses(client.clone(), operation.clone(), 0, origin);
        spawn_blocking(move || {
            operation.finish(client.work(properties, Some(&operation), |run| {
                Execution { client: &client, operation: &operation, run }.plan(&request.plan)
            }))
        });
        reply
    }

    async fn reattach_execute(&self, request: Request<ReattachExecuteRequest>) -> Reply<Responses> {
        let origin = request.extensions().get().cloned();
        let (request, client) = (request.get_ref(), client!(self, request.get_ref()));
        check_session(&client, &request.client_observed_server_side_session_id)?;
        let operation = client.operations.lock().get(&request.operation_id).cloned();
        let operation = operation.ok_or_else(|| {
            client.status(&runtime!(
                "INVALID_HANDLE.OPERATION_NOT_FOUND",
                "There is no operation {}.",
                request.operation_id
            ))
        })?;
        responses(
            client,
            operation,
            request.last_response_id().parse().map_or(0, |last: usize| last.saturating_add(1)),
            origin,
        )
    }

    async fn release_execute(
        &self,
        request: Request<ReleaseExecuteRequest>,
    ) -> Reply<ReleaseExecuteResponse> {
        let (request, client) = (request.get_ref(), client!(self, request.get_ref()));
        let operation = client.operations.lock().get(&request.operation_id).cloned();
        match (&request.release, &operation) {
            (Some(Release::ReleaseUntil(until)), Some(operation)) => until
                .response_id
                .parse()
                .into_iter()
                .for_each(|number| operation.release_through(number)),
            _ => client.forget(&request.operation_id),
        }
        reply!(client, ReleaseExecuteResponse { operation_id: operation.map(|it| it.id.clone()) })
    }

    async fn analyze_plan(
        &self,
        request: Request<AnalyzePlanRequest>,
    ) -> Reply<AnalyzePlanResponse> {
        let (properties, request) = (self.properties(&request), request.into_inner());
        let (client, working) = (client!(self, request), client!(self, request));
        check_session(&client, &request.client_observed_server_side_session_id)?;
        let answer = spawn_blocking(move || {
            working.work(properties, None, |run| crate::analyse::answer(run, &request.analyze))
        });
        let result = Some(answer.await.map_err(|error| Status::aborted(error.to_string()))??);
        reply!(client, AnalyzePlanResponse { result })
    }

    async fn config(&self, request: Request<ConfigRequest>) -> Reply<ConfigResponse> {
        let client = client!(self, request.get_ref());
        let pairs = crate::settings::apply(&client.session, request.into_inner().operation)
            .map_err(|error| client.status(&error))?;
        reply!(client, ConfigResponse { pairs, warnings: Vec::new() })
    }

    async fn interrupt(&self, request: Request<InterruptRequest>) -> Reply<InterruptResponse> {
        let client = client!(self, request.get_ref());
        let interrupted_ids = client.interrupt(|operation| match &request.get_ref().interrupt {
            Some(Interrupt::OperationTag(tag)) => operation.tags.contains(tag),
            Some(Interrupt::OperationId(id)) => operation.id == *id,
            None => true,
        });
        reply!(client, InterruptResponse { interrupted_ids })
    }

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let client = client!(self, request.get_ref());
        let (operations, mut ids) = (
            client.operations.lock(),
            request.into_inner().operation_status.map(|it| it.operation_ids),
        );
        ids.iter_mut()
            .filter(|ids| ids.is_empty())
            .for_each(|ids| ids.extend(operations.keys().cloned()));
        let status = |operation_id: String| {
            let state = match operations.get(&operation_id).map(|it| it.succeeded()) {
                None => OperationState::Unknown,
                Some(None) => OperationState::Running,
                Some(Some(true)) => OperationState::Succeeded,
                Some(Some(false)) => OperationState::Failed,
            };
            OperationStatus { operation_id, state: state.into(), extensions: Vec::new() }
        };
        reply!(
            client,
            GetStatusResponse {
                operation_statuses: ids.into_iter().flatten().map(status).collect(),
                extensions: Vec::new()
            }
        )
    }

    async fn fetch_error_details(
        &self,
        request: Request<FetchErrorDetailsRequest>,
    ) -> Reply<FetchErrorDetailsResponse> {
        let client = client!(self, request.get_ref());
        let error =
            client.long_error(&request.get_ref().error_id).map(|it| crate::failure::details(&it));
        reply!(
            client,
            FetchErrorDetailsResponse {
                root_error_idx: error.as_ref().map(|_| 0),
                errors: error.into_iter().collect()
            }
        )
    }

    async fn clone_session(
        &self,
        request: Request<CloneSessionRequest>,
    ) -> Reply<CloneSessionResponse> {
        let (request, client) = (request.get_ref(), client!(self, request.get_ref()));
        let copy = Client::new(
            &request.new_session_id.clone().unwrap_or_else(new_id),
            client.session.copy(),
        );
        if !Arc::ptr_eq(
            self.0
                .known
                .lock()
                .entry((user(&request.user_context).into(), copy.id.clone()))
                .or_insert(copy.clone()),
            &copy,
        ) {
            return Err(client.status(&runtime!(
                "INVALID_CLONE_SESSION_REQUEST.TARGET_SESSION_ID_ALREADY_EXISTS",
                "A session has the id {} already.",
                copy.id
            )));
        }
        reply!(
            client,
            CloneSessionResponse {
                new_session_id: copy.id.clone(),
                new_server_side_session_id: copy.server_side_id.clone()
            }
        )
    }

    async fn release_session(
        &self,
        request: Request<ReleaseSessionRequest>,
    ) -> Reply<ReleaseSessionResponse> {
        let client = client!(self, request.get_ref());
        self.0.end(|_, known| std::ptr::eq(known, &*client));
        reply!(client, ReleaseSessionResponse {})
    }

    async fn add_artifacts(
        &self,
        _: Request<Streaming<AddArtifactsRequest>>,
    ) -> Reply<AddArtifactsResponse> {
        Err(Status::unimplemented(
            unsupported!(
                "artifacts from remote clients; start the server with --py-files or --files"
            )
            .to_string(),
        ))
    }

    async fn artifact_status(
        &self,
        request: Request<ArtifactStatusesRequest>,
    ) -> Reply<ArtifactStatusesResponse> {
        let client = client!(self, request.get_ref());
        reply!(
            client,
            ArtifactStatusesResponse {
                statuses: request
                    .into_inner()
                    .names
                    .into_iter()
                    .map(|name| (name, Default::default()))
                    .collect()
            }
        )
    }
}
