//! Calls to the API server, within one namespace.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use firesteel_cluster::blocking::wait;
use firesteel_cluster::{Application, Cluster, Manager, resolve};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::core::params::{DeleteParams, ListParams, PostParams};
use kube::core::subresource::LogParams;
use kube::{Client, Config};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::Settings;
use crate::executors::Executors;

const CALL_TIME: Duration = Duration::from_secs(30);
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// An API server and a namespace.
///
/// A call that it refuses is `PermissionDenied` or `InvalidInput`. Any other error may pass.
pub struct Kubernetes {
    pub(crate) settings: Settings,
    pub(crate) namespace: String,
    client: Client,
    server: String,
}

impl Kubernetes {
    /// Takes credentials from the settings, the kubeconfig file or this pod's service account.
    pub fn reach(server: Option<&str>, settings: &Settings) -> io::Result<Self> {
        let config = wait(configure(server, settings))?;
        let (url, usual) = (&config.cluster_url, &config.default_namespace);
        let port =
            url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
        Ok(Self {
            settings: settings.clone(),
            namespace: settings.get("spark.kubernetes.namespace").unwrap_or(usual).clone(),
            server: format!("{}:{port}", url.host().unwrap_or_default()),
            client: wait(async { Client::try_from(config) }).map_err(io::Error::other)?,
        })
    }

    /// Fails at once, where a missing verb might otherwise strand pods at the end.
    pub(crate) fn check_permissions(&self, needed: &[(&str, &str)]) -> io::Result<()> {
        let mut missing = Vec::new();
        for (verb, resource) in needed {
            let asked = json!({"namespace": self.namespace, "verb": verb, "resource": resource});
            let review = serde_json::to_vec(&json!({"spec": {"resourceAttributes": asked}}))?;
            let answer = self.send(Request::new(REVIEWS).create(&PostParams::default(), review))?;
            missing.extend(
                (answer["status"]["allowed"] != true).then(|| format!("{verb} {resource}")),
            );
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "this account may not {} in the Kubernetes namespace {}\n\
             hint: bind it to a Role with those verbs, such as the one in deploy/kubernetes/role.yaml",
            missing.join(" or "),
            self.namespace,
        )))
    }

    pub(crate) fn create(&self, resource: &str, object: &Value) -> io::Result<Value> {
        self.send(
            self.collection(resource).create(&PostParams::default(), serde_json::to_vec(object)?),
        )
    }

    pub(crate) fn pods(&self, selection: &ListParams) -> io::Result<Vec<Value>> {
        let mut list = self.send(self.collection("pods").list(selection))?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    pub(crate) fn pod(&self, name: &str) -> io::Result<Option<Value>> {
        Ok(self.pods(&ListParams::default().fields(&format!("metadata.name={name}")))?.pop())
    }

    /// It is no error if it has gone already.
    pub(crate) fn delete(&self, resource: &str, name: &str) -> io::Result<()> {
        let at_once = DeleteParams::background().grace_period(1);
        match self.send(self.collection(resource).delete(name, &at_once)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) fn log(&self, pod: &str, container: &str) -> io::Result<String> {
        let container = Some(container.to_owned());
        let selection = LogParams { container, tail_lines: Some(1000), ..LogParams::default() };
        let request = self.collection("pods").logs(pod, &selection).map_err(io::Error::other)?;
        self.in_time(self.client.request_text(request))
    }

    fn collection(&self, resource: &str) -> Request {
        Request::new(format!("/api/v1/namespaces/{}/{resource}", self.namespace))
    }

    fn send(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> io::Result<Value> {
        let request = request.map_err(|error| io::Error::new(ErrorKind::InvalidInput, error))?;
        Ok(serde_json::from_str(&self.in_time(self.client.request_text(request))?)?)
    }

    fn in_time<T>(&self, call: impl Future<Output = kube::Result<T>>) -> io::Result<T> {
        let cause = match wait(async { tokio::time::timeout(CALL_TIME, call).await }) {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => {
                let (kind, hint) = match status.code {
                    401 => {
                        (ErrorKind::PermissionDenied, "\nhint: renew the kubeconfig's credentials")
                    }
                    403 if status.message.contains("exceeded quota") => {
                        (ErrorKind::QuotaExceeded, "")
                    }
                    403 => (ErrorKind::PermissionDenied, ""),
                    404 => (ErrorKind::NotFound, ""),
                    409 if status.reason == "AlreadyExists" => (ErrorKind::AlreadyExists, ""),
                    400 | 413 | 422 => (ErrorKind::InvalidInput, ""),
                    _ => (ErrorKind::ResourceBusy, ""),
                };
                return Err(io::Error::new(
                    kind,
                    format!("Kubernetes says: {}{hint}", status.message),
                ));
            }
            Ok(Err(error)) => {
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
                causes.last().map(ToString::to_string).unwrap_or_default()
            }
            Err(_) => format!("no answer in {CALL_TIME:?}"),
        };
        let message = format!(
            "cannot reach the Kubernetes API server at {}: {cause}\n\
             hint: check the master's URL against `kubectl cluster-info`",
            self.server,
        );
        Err(io::Error::new(ErrorKind::NotConnected, message))
    }
}

impl Cluster for Kubernetes {
    fn landmark(&self) -> io::Result<SocketAddr> {
        let address = resolve(&self.server)?;
        if address.ip().is_loopback() {
            return Err(io::Error::other(
                "the API server is on loopback, which does not show how pods reach this machine\n\
                 hint: set spark.driver.host, or use --deploy-mode cluster",
            ));
        }
        Ok(address)
    }

    fn manage(self: Box<Self>, application: Application) -> io::Result<Box<dyn Manager>> {
        Ok(Box::new(Executors::start(*self, application)?))
    }
}

async fn configure(server: Option<&str>, settings: &Settings) -> io::Result<Config> {
    let context = settings.get("spark.kubernetes.context").cloned();
    let url = server.map(str::parse).transpose().map_err(io::Error::other)?;
    let given = |name: &str| {
        let under = |family| settings.get(&format!("spark.kubernetes.authenticate.{family}{name}"));
        under("submission.").or(under("")).cloned()
    };
    let found = match Kubeconfig::read() {
        Ok(file) => {
            let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
            Config::from_custom_kubeconfig(file, &options).await.map_err(|it| it.to_string())
        }
        Err(error) => Config::incluster().map_err(|_| error.to_string()),
    };
    let mut config = match (found, url) {
        (Ok(mut config), url) => {
            config.cluster_url = url.unwrap_or(config.cluster_url);
            config
        }
        (Err(_), Some(url)) if given("oauthTokenFile").is_some() => Config::new(url),
        (Err(cause), _) => {
            return Err(io::Error::other(format!(
                "there are no Kubernetes credentials: {cause}\n\
                 hint: set KUBECONFIG, or spark.kubernetes.authenticate.oauthTokenFile"
            )));
        }
    };
    if let Some(file) = given("oauthTokenFile") {
        config.auth_info = AuthInfo { token_file: Some(file), ..AuthInfo::default() };
    }
    if let Some(file) = given("caCertFile") {
        let certificates =
            CertificateDer::pem_file_iter(&file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates =
            certificates.map_err(|error| io::Error::other(format!("{file}: {error}")))?;
        config.root_cert = Some(certificates.iter().map(|it| it.to_vec()).collect());
    }
    config.connect_timeout = Some(Duration::from_secs(10));
    Ok(config)
}
