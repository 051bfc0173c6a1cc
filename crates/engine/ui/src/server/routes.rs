//! Which request gets what.

use bytes::Bytes;
use http_body_util::Full;
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{Applications, LIVE, Refusal, assets};
use crate::model::Model;
use crate::views::Parameters;
use crate::{api, views};

pub(super) type Response = hyper::Response<Full<Bytes>>;

const TEXT: &str = "text/plain; charset=utf-8";
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub(super) fn respond(applications: &dyn Applications, request: &Parts) -> Response {
    let segments = request.uri.path().split('/').filter(|name| !name.is_empty());
    let decoded: Vec<_> =
        segments.map(|name| percent_decode_str(name).decode_utf8_lossy()).collect();
    let path: Vec<&str> = decoded.iter().map(AsRef::as_ref).collect();
    let answer = match request.method {
        Method::GET | Method::HEAD => get(applications, &path, &parameters(request)),
        Method::POST => post(applications, &path),
        _ => Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, String::new())),
    };
    answer.unwrap_or_else(refusal)
}

pub(super) fn refusal(Refusal(status, message): Refusal) -> Response {
    response(status, TEXT, message)
}

pub(super) fn parameters(request: &Parts) -> Parameters {
    Parameters(
        form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
    )
}

fn get(
    applications: &dyn Applications,
    path: &[&str],
    given: &Parameters,
) -> Result<Response, Refusal> {
    let ok = |kind, body: String| response(StatusCode::OK, kind, body);
    let as_json = |value: Value| ok("application/json", value.to_string());
    let is_live = || applications.control(&mut |_| {});
    let listed = |which: usize| {
        applications.list().map(|all| all.into_iter().map(move |mut it| it[which].take()))
    };
    match path {
        ["data", "applications"] => {
            Ok(as_json(json!({"live": is_live(), "applications": Value::from_iter(listed(0)?)})))
        }
        ["data", _, "executors", id, "log"] => {
            let mut log = "An executor's output is not part of the event log.".to_owned();
            let id = id.parse().map_err(|_| Refusal::missing("there is no such executor"))?;
            applications.control(&mut |controls| log = controls.log_of(id));
            Ok(ok(TEXT, log))
        }
        ["data", id, rest @ ..] => {
            seen(applications, id, |model| views::view(model, rest, given)).map(as_json)
        }
        ["api", "v1", "version"] => Ok(as_json(json!({"spark": api::SPARK_VERSION}))),
        ["api", "v1", "applications"] => {
            let is_wanted = |it: &Value| match &*given.text("status").to_ascii_lowercase() {
                _ if it.is_null() => false,
                "" => true,
                status => it["attempts"][0]["completed"] == (status == "completed"),
            };
            Ok(as_json(
                listed(1)?
                    .filter(is_wanted)
                    .take(given.number("limit").unwrap_or(usize::MAX))
                    .collect(),
            ))
        }
        ["api", "v1", "applications", id, rest @ ..] => {
            seen(applications, id, |model| api::answer(model, rest, given)).map(as_json)
        }
        ["metrics"] | ["metrics", "prometheus"] | ["metrics", "executors", "prometheus"] => {
            seen(applications, LIVE, |model| Some(api::prometheus(model)))
                .map(|it| ok("text/plain; version=0.0.4", it))
        }
        _ => {
            let (kind, bytes) =
                assets::find(path).ok_or_else(|| Refusal::missing("there is no such page"))?;
            Ok(response(StatusCode::OK, kind, bytes))
        }
    }
}

fn post(applications: &dyn Applications, path: &[&str]) -> Result<Response, Refusal> {
    let ["data", _, "jobs", job, "cancel"] = path else {
        return Err(Refusal::missing("there is no such action"));
    };
    match job.parse().is_ok_and(|job| applications.control(&mut |controls| controls.cancel(job))) {
        true => Ok(response(StatusCode::OK, TEXT, "")),
        false => Err(Refusal::missing("there is no such running job")),
    }
}

fn seen<T>(
    applications: &dyn Applications,
    id: &str,
    see: impl Fn(&Model) -> Option<T>,
) -> Result<T, Refusal> {
    let mut found = None;
    applications.look(id, &mut |model| found = see(model))?;
    found.ok_or_else(|| Refusal::missing("There is no such thing, or it is no longer retained."))
}

fn response(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Response {
    let builder = hyper::Response::builder().status(status).header("content-type", kind);
    let builder =
        HEADERS.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    builder.body(Full::new(body.into())).expect("the headers are valid")
}
