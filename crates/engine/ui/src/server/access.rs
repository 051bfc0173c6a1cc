//! Who may see the UI, and who may cancel a job.
//!
//! With a token, whoever shows it. Without one, which is only on loopback, the UI's own user.
//!
//! A page of another site can make a browser send requests here. It cannot read the answers unless
//! it points its own name at this machine, and it cannot add a header of its own without asking.

use std::io;
use std::net::{IpAddr, SocketAddr};

use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use subtle::ConstantTimeEq;

use super::routes::{self, Response};
use super::{Refusal, peer};

/// Our pages send it with whatever changes something.
const OWN_HEADER: &str = "x-firesteel";
const LEAST_TOKEN_BYTES: usize = 16;

pub(super) struct Access {
    token: Option<String>,
    /// Cookies do not tell ports apart.
    cookie: String,
    has_tls: bool,
}

impl Access {
    pub(super) fn new(
        address: SocketAddr,
        mut token: Option<String>,
        has_tls: bool,
    ) -> io::Result<Self> {
        if token.is_none() && !(address.ip().is_loopback() && peer::can_be_identified(address)) {
            let mut bytes = [0; 24];
            getrandom::fill(&mut bytes)?;
            token = Some(hex::encode(bytes));
        }
        let is_plain = |token: &String| {
            token.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        if token.as_ref().is_some_and(|token| token.len() < LEAST_TOKEN_BYTES || !is_plain(token)) {
            return Err(io::Error::other(format!(
                "its token must be {LEAST_TOKEN_BYTES} or more letters, digits, - and _"
            )));
        }
        Ok(Self { token, cookie: format!("firesteel-{}", address.port()), has_tls })
    }

    /// Whether it must be told which user a connection is from.
    pub(super) fn goes_by_user(&self) -> bool {
        self.token.is_none()
    }

    pub(super) fn query(&self) -> String {
        self.token.as_ref().map_or(String::new(), |token| format!("/?token={token}"))
    }

    /// The answer to a request that goes no further.
    pub(super) fn intercept(&self, request: &Parts, is_from_the_owner: bool) -> Option<Response> {
        let text = |name: &str| {
            request.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
        };
        let refuse = |status, why: &str| Some(routes::refusal(Refusal(status, why.to_owned())));
        let is_foreign = matches!(text("sec-fetch-site"), "cross-site" | "same-site");
        let is_a_link = text("sec-fetch-dest") == "document" && request.method == Method::GET;
        let changes = !matches!(request.method, Method::GET | Method::HEAD);
        if is_foreign && !is_a_link || changes && text(OWN_HEADER).is_empty() {
            return refuse(
                StatusCode::FORBIDDEN,
                "only the UI's own pages, or a tool that sends X-Firesteel, may do that",
            );
        }
        let Some(token) = &self.token else {
            if !is_from_the_owner {
                return refuse(
                    StatusCode::UNAUTHORIZED,
                    "this UI is another user's; they can share it by setting spark.firesteel.ui.tokenFile",
                );
            }
            return match is_loopback(text("host")) {
                true => None,
                false => refuse(
                    StatusCode::FORBIDDEN,
                    "without a token the UI answers only to localhost",
                ),
            };
        };
        let is_token = |given: &str| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
        let mut cookies = text("cookie")
            .split(';')
            .filter_map(|it| it.trim().strip_prefix(&self.cookie)?.strip_prefix('='));
        if cookies.any(is_token)
            || text("authorization").strip_prefix("Bearer ").is_some_and(is_token)
        {
            return None;
        }
        if !is_token(routes::parameters(request).text("token")) {
            return refuse(
                StatusCode::UNAUTHORIZED,
                "open the address that has ?token= in it, such as uiWebUrl",
            );
        }
        // So that the token does not stay in the address bar.
        let mut response = routes::refusal(Refusal(StatusCode::SEE_OTHER, String::new()));
        // A browser would otherwise send the cookie to this host's plain HTTP ports too.
        let only_tls = if self.has_tls { "; Secure" } else { "" };
        let cookie = format!("{}={token}; HttpOnly; SameSite=Lax; Path=/{only_tls}", self.cookie);
        response
            .headers_mut()
            .insert(header::SET_COOKIE, HeaderValue::from_str(&cookie).expect("a token is plain"));
        response.headers_mut().insert(header::LOCATION, HeaderValue::from_static("./"));
        Some(response)
    }
}

fn is_loopback(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| !port.ends_with(']'))
        .map_or(host, |(name, _)| name);
    name == "localhost"
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}
