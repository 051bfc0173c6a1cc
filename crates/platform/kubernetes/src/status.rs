//! What a pod's status means for the process in its first container.

use firesteel_cluster::MEMORY_HINT;
use serde_json::Value;

const IMAGE_FAULTS: [&str; 3] = ["ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"];

pub(crate) enum State {
    /// With why, if there is more to it than the usual few seconds.
    Pending(Option<String>),
    Running,
    Succeeded,
    /// It will never run. The text follows "it".
    Stuck(String),
    Ended {
        reason: String,
        crashed: bool,
    },
}

pub(crate) fn state(pod: &Value) -> State {
    let text = |value: &Value| value.as_str().unwrap_or_default().trim().to_owned();
    let (name, ours, status) =
        (text(&pod["metadata"]["name"]), &pod["spec"]["containers"][0], &pod["status"]);
    let among = |list: &str, field: &str, wanted: &Value| {
        status[list].as_array().into_iter().flatten().find(|it| it[field] == *wanted).cloned()
    };
    let condition = |kind: &str| among("conditions", "type", &kind.into()).unwrap_or_default();
    let state =
        among("containerStatuses", "name", &ours["name"]).unwrap_or_default()["state"].take();
    let (waiting, ended) = (&state["waiting"], &state["terminated"]);
    let (disruption, scheduling) = (condition("DisruptionTarget"), condition("PodScheduled"));

    if ended["reason"] == "OOMKilled" {
        let limit = text(&ours["resources"]["limits"]["memory"]);
        let reason =
            format!("was killed for using too much memory: pod {name} had {limit}\n{MEMORY_HINT}");
        State::Ended { reason, crashed: true }
    } else if disruption["status"] == "True" && (ended.is_object() || status["phase"] == "Failed") {
        let reason = format!("was evicted with pod {name}: {}", text(&disruption["message"]));
        State::Ended { reason, crashed: false }
    } else if ended.is_object() && pod["metadata"]["deletionTimestamp"].is_string() {
        deleted(&name)
    } else if ended["exitCode"] == 0 {
        State::Succeeded
    } else if ended.is_object() {
        let (code, words) = (&ended["exitCode"], text(&ended["message"]));
        State::Ended {
            reason: format!("exited with status {code} in pod {name}: {words}"),
            crashed: true,
        }
    } else if status["phase"] == "Failed" {
        let reason = format!("failed with pod {name}: {}", text(&status["message"]));
        State::Ended { reason, crashed: true }
    } else if IMAGE_FAULTS.iter().any(|fault| waiting["reason"] == *fault) {
        State::Stuck(format!(
            "has no image in pod {name}: {}\n\
             hint: check spark.kubernetes.container.image, and its .pullSecrets and .pullPolicy",
            text(&waiting["message"]),
        ))
    } else if waiting["reason"] == "CreateContainerConfigError"
        || waiting["reason"] == "CreateContainerError"
    {
        State::Stuck(format!("cannot start in pod {name}: {}", text(&waiting["message"])))
    } else if state["running"].is_object() {
        State::Running
    } else {
        State::Pending((scheduling["status"] == "False").then(|| {
            format!(
                "pod {name} cannot be scheduled: {}\n\
                 hint: add nodes, or ask for fewer cores or less memory",
                text(&scheduling["message"]),
            )
        }))
    }
}

pub(crate) fn deleted(pod: &str) -> State {
    State::Ended { reason: format!("was deleted with pod {pod}"), crashed: false }
}
