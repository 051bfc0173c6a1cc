//! Which user of this machine has opened a loopback connection.
//!
//! TCP has no call for that, but Linux lists every socket with its owner.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr, TcpListener};

const SOCKET_TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
/// The length of a line of the first. A longer read would look for sockets that may not be needed.
const LINE_BYTES: usize = 150;
const ROOT: u32 = 0;

/// Whether this system says who owns a socket, as shown by finding our own listening one.
pub(super) fn can_be_identified(listening: SocketAddr) -> bool {
    // The listening sockets come first, and Linux takes milliseconds to find what follows the last of
    // them. With two of our own, one is not the last.
    let spare = TcpListener::bind((listening.ip(), 0));
    let spare_address = spare.as_ref().ok().and_then(|spare| spare.local_addr().ok());
    owner_of(|local, _| local == listening || Some(local) == spare_address) == Some(own_user())
}

/// Whether the user who runs this process, or root, has connected from `peer` to `server`.
pub(super) fn is_trusted(peer: SocketAddr, server: SocketAddr) -> bool {
    let owner = owner_of(|local, remote| local == peer && remote == server);
    owner.is_some_and(|user| user == own_user() || user == ROOT)
}

fn own_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The owner of the first socket whose local and remote addresses pass `is_wanted`.
fn owner_of(is_wanted: impl Fn(SocketAddr, SocketAddr) -> bool) -> Option<u32> {
    let tables = SOCKET_TABLES.iter().filter_map(|path| File::open(path).ok());
    let readers = tables.map(|table| BufReader::with_capacity(LINE_BYTES, table));
    let lines = readers.flat_map(|table| table.lines().map_while(Result::ok));
    let mut sockets = lines.filter_map(|line| Socket::parse(&line));
    sockets.find(|socket| is_wanted(socket.local, socket.remote)).map(|socket| socket.owner)
}

struct Socket {
    local: SocketAddr,
    remote: SocketAddr,
    owner: u32,
}

impl Socket {
    /// None for the heading, and for a socket that its process has closed: Linux lists that as
    /// root's, so anyone could pass for root by closing straight after a request.
    fn parse(line: &str) -> Option<Self> {
        let fields = Vec::from_iter(line.split_whitespace());
        let [_, local, remote, _, _, _, _, owner, _, inode, ..] = fields[..] else { return None };
        if inode == "0" {
            return None;
        }
        Some(Self { local: address(local)?, remote: address(remote)?, owner: owner.parse().ok()? })
    }
}

/// Reads hexadecimal 32-bit words in the machine's byte order, a colon, and a hexadecimal port.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..words.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(version_4) => IpAddr::from(version_4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    // A client may reach an IPv4 address through an IPv6 socket, as Java does.
    Some(SocketAddr::new(ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    fn line(addresses: &str, owner: u32, inode: u64) -> String {
        format!(" 3: {addresses} 01 00000000:00000000 00:00000000 00000000 {owner} 0 {inode} 1")
    }

    #[test]
    fn an_ipv6_socket_to_an_ipv4_address_has_that_address() {
        let mapped = "0000000000000000FFFF00000100007F";
        let socket =
            Socket::parse(&line(&format!("{mapped}:C350 {mapped}:0FC8"), 1000, 77)).unwrap();
        assert_eq!(socket.local, "127.0.0.1:50000".parse().unwrap());
        assert_eq!(socket.remote, "127.0.0.1:4040".parse().unwrap());
        assert_eq!(socket.owner, 1000);
    }

    #[test]
    fn a_closed_socket_belongs_to_nobody() {
        assert!(Socket::parse(&line("0100007F:C350 0100007F:0FC8", ROOT, 0)).is_none());
    }
}
