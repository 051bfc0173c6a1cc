//! A pod's spec, from the user's template, then the `spark.kubernetes.*` settings, then our needs.

use std::collections::BTreeMap;
use std::{fs, io};

use firesteel_cluster::{Size, because};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::Settings;

/// Where a pod sees its Secret.
pub(crate) const SECRET_FOLDER: &str = "/etc/firesteel";
const WORK_FOLDER: &str = "/var/firesteel";

/// A pod in the making. Ours is its first container.
#[derive(Clone)]
pub(crate) struct Pod(pub Value);

/// The settings of a `driver` or an `executor`.
#[derive(Clone, Copy)]
pub(crate) struct Role<'a> {
    pub name: &'static str,
    pub settings: &'a Settings,
}

impl<'a> Role<'a> {
    fn shared(self, key: &str) -> Option<&'a String> {
        self.settings.get(&format!("spark.kubernetes.{key}"))
    }

    fn own(self, key: &str) -> Option<&'a String> {
        self.shared(&format!("{}.{key}", self.name))
    }

    /// The settings under `spark.kubernetes.` and `prefix`, in which `%` is the role.
    fn family(self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a String)> {
        let prefix = format!("spark.kubernetes.{}.", prefix.replace('%', self.name));
        self.settings.iter().filter_map(move |(key, it)| Some((key.strip_prefix(&prefix)?, it)))
    }
}

impl Pod {
    /// `secret` names the Secret that [`secret`] made with the same `environment`.
    pub(crate) fn new(
        role: Role,
        application: &str,
        size: Size,
        secret: &str,
        environment: &BTreeMap<String, String>,
    ) -> io::Result<Self> {
        let mut pod = Self::from_template(role)?;
        pod.describe(role, application);
        let image = role.own("container.image").or(role.shared("container.image"));
        pod.container()["image"] = match (image, &pod.container()["image"]) {
            (Some(image), _) => json!(image),
            (None, Value::String(image)) => json!(image),
            _ => {
                return Err(io::Error::other(format!(
                    "the {} has no image\n\
                     hint: set spark.kubernetes.container.image; deploy/kubernetes/Dockerfile builds one",
                    role.name,
                )));
            }
        };
        if let Some(policy) = role.shared("container.image.pullPolicy") {
            pod.container()["imagePullPolicy"] = json!(policy);
        }
        for name in role.shared("container.image.pullSecrets").iter().flat_map(|it| it.split(',')) {
            push(&mut pod.0["spec"]["imagePullSecrets"], json!({"name": name.trim()}));
        }
        let account = role.shared(&format!("authenticate.{}.serviceAccountName", role.name));
        let spec = &mut pod.0["spec"];
        if let Some(account) = account {
            spec["serviceAccountName"] = json!(account);
        } else if role.name == "executor" && spec["serviceAccountName"].is_null() {
            spec["automountServiceAccountToken"] = json!(false);
        }
        spec["restartPolicy"] = json!("Never");
        pod.set_size(role, size);
        pod.add_secrets(role, secret, environment);
        pod.add_volumes(role)?;
        pod.mount("firesteel-work", json!({"emptyDir": {}}), WORK_FOLDER);
        pod.container()["workingDir"] = json!(WORK_FOLDER);
        pod.container()["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
        Ok(pod)
    }

    pub(crate) fn container(&mut self) -> &mut Value {
        &mut self.0["spec"]["containers"][0]
    }

    /// An image's entry point, if it has one, stays in front.
    pub(crate) fn set_command(&mut self, words: &[String]) {
        self.container()["args"] = Value::from_iter(words.iter().map(|word| literal(word)));
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: &str) {
        push(&mut self.container()["env"], json!({"name": name, "value": literal(value)}));
    }

    pub(crate) fn set_variable_from(&mut self, name: &str, source: Value) {
        push(&mut self.container()["env"], json!({"name": name, "valueFrom": source}));
    }

    fn from_template(role: Role) -> io::Result<Self> {
        let mut pod = json!({});
        if let Some(file) = role.own("podTemplateFile") {
            let read = |text: String| serde_saphyr::from_str(&text).map_err(io::Error::other);
            let checked = fs::read_to_string(file.trim_start_matches("file://")).and_then(read);
            // Past this check, indexing meets only objects and lists where it expects them.
            let check = |it: Value| Ok(serde_json::from_value::<Shape>(it.clone()).map(|_| it)?);
            pod = checked.and_then(check).map_err(because(format_args!("pod template {file}")))?;
        }
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        let mut containers = pod["spec"]["containers"].as_array().cloned().unwrap_or_default();
        if let Some(name) = role.own("podTemplateContainerName") {
            let ours = containers.iter().position(|it| it["name"] == **name).ok_or_else(|| {
                io::Error::other(format!(
                    "the {}'s pod template has no container {name}",
                    role.name
                ))
            })?;
            containers.swap(0, ours);
        }
        containers.extend(containers.is_empty().then(|| json!({})));
        if containers[0]["name"].is_null() {
            containers[0]["name"] = json!(role.name);
        }
        pod["spec"]["containers"] = containers.into();
        Ok(Self(pod))
    }

    fn describe(&mut self, role: Role, application: &str) {
        let metadata = &mut self.0["metadata"];
        role.family("%.label").for_each(|(key, it)| metadata["labels"][key] = json!(it));
        role.family("%.annotation").for_each(|(key, it)| metadata["annotations"][key] = json!(it));
        metadata["labels"]["spark-app-selector"] = json!(application);
        metadata["labels"]["spark-role"] = json!(role.name);
        metadata["namespace"] = Value::Null;
        for (key, value) in role.family("node.selector").chain(role.family("%.node.selector")) {
            self.0["spec"]["nodeSelector"][key] = json!(value);
        }
    }

    fn set_size(&mut self, role: Role, size: Size) {
        let resources = &mut self.container()["resources"];
        let cores = role.own("request.cores").cloned().unwrap_or(size.cores.to_string());
        resources["requests"]["cpu"] = json!(cores);
        if let Some(limit) = role.own("limit.cores") {
            resources["limits"]["cpu"] = json!(limit);
        }
        for bound in ["requests", "limits"] {
            resources[bound]["memory"] = json!(format!("{}Mi", size.memory_mib));
        }
    }

    fn add_secrets(&mut self, role: Role, own: &str, environment: &BTreeMap<String, String>) {
        let from = |name: &str, key: &str| json!({"secretKeyRef": {"name": name, "key": key}});
        for (index, name) in environment.keys().enumerate() {
            self.set_variable_from(name, from(own, &variable_key(index)));
        }
        for (variable, reference) in role.family("%.secretKeyRef") {
            let (name, key) = reference.split_once(':').unwrap_or((reference, variable));
            self.set_variable_from(variable, from(name, key));
        }
        let mounted = [(own, SECRET_FOLDER)].into_iter();
        for (index, (name, path)) in
            mounted.chain(role.family("%.secrets").map(|(name, it)| (name, &**it))).enumerate()
        {
            self.mount(
                &format!("firesteel-secret-{index}"),
                json!({"secret": {"secretName": name}}),
                path,
            );
        }
    }

    /// The keys are `volumes.KIND.NAME.mount.FIELD` and `volumes.KIND.NAME.options.FIELD`.
    fn add_volumes(&mut self, role: Role) -> io::Result<()> {
        let mut volumes = BTreeMap::<&str, (Value, Value)>::new();
        for (key, text) in role.family("%.volumes") {
            let [kind, name, part @ ("mount" | "options"), field] =
                key.splitn(4, '.').collect::<Vec<_>>()[..]
            else {
                return Err(io::Error::other(format!(
                    "invalid setting spark.kubernetes.{}.volumes.{key}: it should end in \
                     KIND.NAME.mount.FIELD or KIND.NAME.options.FIELD",
                    role.name,
                )));
            };
            let new = || (json!({"name": name, kind: {}}), json!({"name": name}));
            let (volume, mount) = volumes.entry(name).or_insert_with(new);
            let value = if field == "readOnly" { json!(text == "true") } else { json!(text) };
            match (part, field) {
                ("mount", "path") => mount["mountPath"] = value,
                ("mount", _) => mount[field] = value,
                _ => volume[kind][field] = value,
            }
        }
        for (volume, mount) in volumes.into_values() {
            push(&mut self.0["spec"]["volumes"], volume);
            push(&mut self.container()["volumeMounts"], mount);
        }
        Ok(())
    }

    fn mount(&mut self, name: &str, mut volume: Value, path: &str) {
        volume["name"] = json!(name);
        push(&mut self.0["spec"]["volumes"], volume);
        push(&mut self.container()["volumeMounts"], json!({"name": name, "mountPath": path}));
    }
}

type Shape = k8s_openapi::api::core::v1::Pod;

/// A Secret with `files`, and with variables, which thus stay out of pods' specs.
pub(crate) fn secret(
    name: &str,
    owner: Option<Value>,
    environment: &BTreeMap<String, String>,
    files: impl IntoIterator<Item = (String, Vec<u8>)>,
) -> Value {
    let variables =
        environment.values().enumerate().map(|(at, it)| (variable_key(at), it.clone().into()));
    let data =
        BTreeMap::from_iter(variables.chain(files).map(|(key, bytes)| (key, ByteString(bytes))));
    let metadata = json!({"name": name, "ownerReferences": Vec::from_iter(owner)});
    json!({"apiVersion": "v1", "kind": "Secret", "immutable": true, "metadata": metadata, "data": data})
}

/// Makes whatever holds it go when `object` does.
pub(crate) fn owner(kind: &str, object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({"apiVersion": "v1", "kind": kind, "name": metadata["name"], "uid": metadata["uid"]})
}

/// An application's name and id, as the start of objects' names.
pub(crate) fn object_name(name: &str, id: &str) -> String {
    let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("-").to_ascii_lowercase();
    format!("{}-{id}", format!("{name:.28}").trim_end_matches('-'))
        .trim_start_matches('-')
        .to_owned()
}

fn variable_key(index: usize) -> String {
    format!("firesteel-variable-{index}")
}

/// Kubernetes would fill in `$(NAME)`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_application_name_gives_a_valid_object_name() {
        let long = "Word count (nightly), für alle Kunden";
        let names = ["App.py", "日本", long].map(|name| object_name(name, "0a1b"));
        assert_eq!(names, ["app-py-0a1b", "0a1b", "word-count-nightly-f-r-alle-0a1b"]);
    }
}
