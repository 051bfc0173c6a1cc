//! Turns Hadoop's `fs.*` keys and the clouds' usual variables into `object_store`'s settings.

use std::collections::BTreeMap;
use std::env;

use crate::error::Problem;
use crate::remote::Hadoop;

type Settings = BTreeMap<String, String>;

/// Ours, for a store that refuses `If-None-Match`.
pub(super) const CONDITIONAL: &str = "conditional";

pub(crate) fn settings(root: &str, hadoop: &Hadoop) -> Result<Settings, Problem> {
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
    from(root, hadoop, &variable)
}

fn from(
    root: &str,
    hadoop: &Hadoop,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Settings, Problem> {
    let (scheme, name) = root.split_once("://").expect("it is a root");
    let key =
        |key: &str| hadoop.get(key).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let found = match scheme {
        "gs" => vec![
            (
                "service_account_path",
                key("fs.gs.auth.service.account.json.keyfile")
                    .or(key("google.cloud.auth.service.account.json.keyfile")),
            ),
            ("base_url", key("fs.gs.storage.root.url")),
        ],
        "abfs" | "abfss" => {
            let account = name.rsplit('@').next().unwrap_or(name);
            azure(
                &|it| key(&format!("fs.azure.{it}.{account}")).or(key(&format!("fs.azure.{it}"))),
                variable,
            )
        }
        _ => {
            let key = |it: &str| {
                key(&format!("fs.s3a.bucket.{name}.{it}")).or(key(&format!("fs.s3a.{it}")))
            };
            s3(name, &key, variable)?
        }
    };
    Ok(found.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
}

type Found = Vec<(&'static str, Option<String>)>;
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

fn s3(bucket: &str, key: Lookup, variable: Lookup) -> Result<Found, Problem> {
    let is = |name: &str, value: &str| key(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
    let endpoint =
        key("endpoint").or(variable("AWS_ENDPOINT_URL_S3")).or(variable("AWS_ENDPOINT_URL"));
    let scheme = if is("connection.ssl.enabled", "false") { "http" } else { "https" };
    let endpoint =
        endpoint.map(|it| if it.contains("://") { it } else { format!("{scheme}://{it}") });
    // The global endpoint serves a bucket only through its own region.
    let endpoint = endpoint.filter(|it| it.trim_end_matches('/') != "https://s3.amazonaws.com");
    let is_virtual = is("path.style.access", "false") && endpoint.is_some();
    let in_hostname =
        |it: String| if is_virtual { it.replacen("://", &format!("://{bucket}."), 1) } else { it };
    let region =
        key("endpoint.region").or(variable("AWS_REGION")).or(variable("AWS_DEFAULT_REGION"));
    let mut found = vec![
        ("allow_http", endpoint.as_ref().map(|it| it.starts_with("http://").to_string())),
        ("aws_endpoint_url_s3", endpoint.map(in_hostname)),
        ("virtual_hosted_style_request", Some(is_virtual.to_string())),
        ("region", region),
        ("request_payer", key("requester.pays.enabled")),
        (CONDITIONAL, key("create.conditional.enabled")),
    ];
    found.extend(s3_credentials(key, variable)?);
    found.extend(s3_encryption(key)?);
    Ok(found)
}

/// Keys travel to executors. With none, each process finds a role of its own.
fn s3_credentials(key: Lookup, variable: Lookup) -> Result<Found, Problem> {
    const HINT: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, which `aws configure \
        export-credentials --format env` prints, or spark.hadoop.fs.s3a.access.key and .secret.key";
    let provider = key("aws.credentials.provider").unwrap_or_default();
    if provider.contains("AssumedRole") {
        return Err(Problem::new(
            format!("the credentials provider {provider} is not supported"),
            HINT,
        ));
    }
    if provider.ends_with("AnonymousAWSCredentialsProvider") && !provider.contains(',') {
        return Ok(vec![("skip_signature", Some("true".into()))]);
    }
    let in_settings = ["access.key", "secret.key", "session.token"].map(key);
    let in_variables =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable);
    let roles = [
        "WEB_IDENTITY_TOKEN_FILE",
        "CONTAINER_CREDENTIALS_RELATIVE_URI",
        "CONTAINER_CREDENTIALS_FULL_URI",
    ];
    let has_role = roles.iter().any(|name| variable(&format!("AWS_{name}")).is_some());
    match [in_settings, in_variables].into_iter().find(|keys| keys[..2] != [None, None]) {
        Some(keys @ [Some(_), Some(_), _]) => {
            Ok(["access_key_id", "secret_access_key", "session_token"]
                .into_iter()
                .zip(keys)
                .collect())
        }
        Some(_) => Err(Problem::new("one of S3's two keys is missing", HINT)),
        None if variable("AWS_PROFILE").is_some() => {
            Err(Problem::new("AWS_PROFILE is not supported", HINT))
        }
        None if !has_role
            && variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it == "true") =>
        {
            Err(Problem::new("there are no credentials for S3", HINT))
        }
        None => Ok(Vec::new()),
    }
}

/// One that cannot be honoured is refused, or data would be stored without it.
fn s3_encryption(key: Lookup) -> Result<Found, Problem> {
    let Some(algorithm) = key("encryption.algorithm").or(key("server-side-encryption-algorithm"))
    else {
        return Ok(Vec::new());
    };
    let (kind, key_setting) = match algorithm.to_ascii_uppercase().as_str() {
        "AES256" | "SSE-S3" => ("AES256", "sse_kms_key_id"),
        "SSE-KMS" => ("aws:kms", "sse_kms_key_id"),
        "DSSE-KMS" => ("aws:kms:dsse", "sse_kms_key_id"),
        "SSE-C" => ("sse-c", "sse_customer_key_base64"),
        _ => {
            let cause = format!("the encryption {algorithm} is not supported");
            return Err(Problem::new(cause, "use AES256, SSE-KMS, DSSE-KMS or SSE-C"));
        }
    };
    let secret = key("encryption.key").or(key("server-side-encryption.key"));
    Ok(vec![("server_side_encryption", Some(kind.into())), (key_setting, secret)])
}

fn azure(key: Lookup, variable: Lookup) -> Found {
    let tenant = |url: String| Some(url.split('/').nth(3)?.to_owned());
    let endpoint = key("abfs.endpoint").or(variable("AZURE_STORAGE_ENDPOINT"));
    vec![
        ("account_key", key("account.key").or(variable("AZURE_STORAGE_ACCOUNT_KEY"))),
        ("sas_token", key("sas.fixed.token").or(variable("AZURE_STORAGE_SAS_TOKEN"))),
        ("client_id", key("account.oauth2.client.id")),
        ("client_secret", key("account.oauth2.client.secret")),
        ("tenant_id", key("account.oauth2.client.endpoint").and_then(tenant)),
        ("allow_http", endpoint.as_ref().map(|it| it.starts_with("http://").to_string())),
        ("endpoint", endpoint),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn s3(keys: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Settings, Problem> {
        let hadoop = keys.iter().map(|(key, value)| (format!("fs.s3a.{key}"), value.to_string()));
        let variable =
            |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        from("s3a://logs", &hadoop.collect(), &variable)
    }

    #[test]
    fn a_buckets_own_keys_come_first_and_never_mix_with_the_variables() {
        let keys = [("access.key", "all"), ("bucket.logs.access.key", "own"), ("secret.key", "s")];
        let variables = [("AWS_ACCESS_KEY_ID", "v"), ("AWS_SESSION_TOKEN", "t")];
        let settings = s3(&keys, &variables).unwrap();
        assert_eq!((&*settings["access_key_id"], settings.get("session_token")), ("own", None));
    }

    #[test]
    fn what_would_change_who_acts_or_how_data_is_stored_is_refused_if_it_cannot_be_done() {
        let cause = |keys, variables| s3(keys, variables).unwrap_err().cause;
        assert!(cause(&[("encryption.algorithm", "CSE-KMS")], &[]).contains("CSE-KMS"));
        assert!(cause(&[], &[("AWS_PROFILE", "work")]).contains("AWS_PROFILE"));
        assert!(cause(&[("access.key", "a")], &[]).contains("missing"));
        assert!(cause(&[], &[("AWS_EC2_METADATA_DISABLED", "true")]).contains("no credentials"));
    }
}
