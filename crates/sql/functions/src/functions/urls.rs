//! URLs.

use firesteel_types::{Result, invalid, runtime};

use crate::buffer::TextBuffer;
use crate::kernel::Call;
use crate::properties::Cost;
use crate::registry::Registry;

pub(super) fn register(r: &mut Registry) {
    r.add("url_encode", "string -> string?", |c| {
        c.write(|out: &mut Vec<u8>, text: &[u8]| {
            form_urlencoded::byte_serialize(text).for_each(|part| out.push_short(part.as_bytes()));
        })
    });
    r.add("url_decode", "string -> string?", |c| c.write(write_decoded));
    r.add("parse_url", "string, string -> string?", |c| {
        c.write(|out: &mut Vec<u8>, url: &str, name: &str| {
            Ok(part_of(c, url, name)?.map(|part| out.push_str(part)))
        })
    })
    .costs(Cost::High);
    r.add("parse_url", "string, string, string -> string?", |c| {
        c.write(|out: &mut Vec<u8>, url: &str, name: &str, key: &str| {
            let query = part_of(c, url, name)?.filter(|_| name == "QUERY");
            let mut fields = query.into_iter().flat_map(|query| query.split('&'));
            let value = fields.find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
            Ok(value.map(|value| out.push_str(value)))
        })
    })
    .costs(Cost::High);
    r.tries("try_url_decode try_parse_url");
}

fn write_decoded(out: &mut Vec<u8>, text: &str) -> Result<()> {
    let start = out.len();
    let mut rest = text.as_bytes();
    while let Some(at) = memchr::memchr2(b'%', b'+', rest) {
        out.extend_from_slice(&rest[..at]);
        if rest[at] == b'+' {
            out.push(b' ');
            rest = &rest[at + 1..];
            continue;
        }
        let digit = |distance: usize| char::from(*rest.get(at + distance)?).to_digit(16);
        let (high, low) = digit(1).zip(digit(2)).ok_or_else(|| {
            runtime!("CANNOT_DECODE_URL", "'{text}' has a % without two hexadecimal digits.")
        })?;
        out.push((high * 16 + low) as u8);
        rest = &rest[at + 3..];
    }
    out.extend_from_slice(rest);
    if str::from_utf8(&out[start..]).is_err() {
        let damaged = out.split_off(start);
        out.push_str(&String::from_utf8_lossy(&damaged));
    }
    Ok(())
}

/// The part that `parse_url` knows by this name, if the URL has it.
fn part_of<'a>(c: &Call<'_>, url: &'a str, name: &str) -> Result<Option<&'a str>> {
    let malformed = || {
        invalid!(
            "INVALID_URL",
            "'{url}' is not a valid URL. Use try_parse_url to get null instead."
        )
    };
    Ok(c.valid_or(Url::new(url), malformed)?.and_then(|url| url.part(name)))
}

/// `protocol://authority/path?query#fragment`, of which only the path is always there.
struct Url<'a> {
    protocol: Option<&'a str>,
    authority: Option<&'a str>,
    /// The path and the query.
    file: &'a str,
    fragment: Option<&'a str>,
}

impl<'a> Url<'a> {
    fn new(url: &'a str) -> Option<Self> {
        let is_illegal = |byte: u8| matches!(byte, 0..=b' ' | b'"' | b'<' | b'>' | b'\\' | b'^' | b'`' | b'{'..=b'}');
        if url.starts_with(':') || url.bytes().fold(false, |any, byte| any | is_illegal(byte)) {
            return None;
        }
        let (url, fragment) = cut(url, b'#');
        let (protocol, rest) = match cut(url, b':') {
            (name, Some(rest)) if is_protocol(name) => (Some(name), rest),
            _ => (None, url),
        };
        let (authority, file) = match rest.strip_prefix("//") {
            Some(rest) => {
                rest.split_at(memchr::memchr2(b'/', b'?', rest.as_bytes()).unwrap_or(rest.len()))
            }
            None => ("", rest),
        };
        Some(Self {
            protocol,
            authority: Some(authority).filter(|it| !it.is_empty()),
            file,
            fragment,
        })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        match name {
            "PROTOCOL" => self.protocol,
            "AUTHORITY" => self.authority,
            "USERINFO" => self.user_and_server()?.0,
            "HOST" => host_of(self.user_and_server()?.1),
            "FILE" => Some(self.file),
            "PATH" => Some(cut(self.file, b'?').0),
            "QUERY" => cut(self.file, b'?').1,
            "REF" => self.fragment,
            _ => None,
        }
    }

    fn user_and_server(&self) -> Option<(Option<&'a str>, &'a str)> {
        Some(match cut(self.authority?, b'@') {
            (user, Some(server)) if !server.is_empty() => (Some(user), server),
            _ => (None, self.authority?),
        })
    }
}

/// What comes before the first `mark`, and what comes after it if there is one.
fn cut(text: &str, mark: u8) -> (&str, Option<&str>) {
    match memchr::memchr(mark, text.as_bytes()) {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

fn is_protocol(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+.-".contains(&byte))
}

/// The host of `name:port` or `[address]:port`, unless either part is malformed.
fn host_of(server: &str) -> Option<&str> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
    let length = if server.starts_with('[') {
        server.find(']')? + 1
    } else {
        server.bytes().take_while(is_in_name).count()
    };
    let (host, rest) = server.split_at(length);
    let port = if rest.is_empty() { rest } else { rest.strip_prefix(':')? };
    (!host.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit())).then_some(host)
}
