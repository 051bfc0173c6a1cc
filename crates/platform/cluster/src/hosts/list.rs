//! The workers that a master names.

use std::fs;
use std::net::Ipv6Addr;

/// Where a worker listens unless told otherwise.
pub const WORKER_PORT: u16 = 7078;

/// Each worker's `host:port`, from a file with one or more on a line and `#` before comments.
pub(crate) fn read(path: &str) -> Result<Vec<String>, String> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let lines = lines.map(|line| line.split_once('#').map_or(line, |(hosts, _)| hosts));
    parse(&Vec::from_iter(lines).join(","))
}

/// The same, from a list with commas, semicolons or spaces between its hosts.
pub(crate) fn parse(list: &str) -> Result<Vec<String>, String> {
    let mut addresses = Vec::new();
    let is_separator = |it: char| it == ',' || it == ';' || it.is_whitespace();
    for host in list.split(is_separator).filter(|host| !host.is_empty()) {
        let address = with_port(&host.to_ascii_lowercase())
            .ok_or_else(|| format!("{host:?} is not a host, or a host and a port"))?;
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    if addresses.is_empty() { Err("it names no host".to_owned()) } else { Ok(addresses) }
}

fn with_port(text: &str) -> Option<String> {
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        return Some(format!("[{address}]:{WORKER_PORT}"));
    }
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) => (host, port.parse::<u16>().ok().filter(|port| *port > 0)?),
        None => (text, WORKER_PORT),
    };
    let is_name = !host.is_empty()
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    (is_name || in_brackets.is_some_and(|host| host.parse::<Ipv6Addr>().is_ok()))
        .then(|| format!("{host}:{port}"))
}
