use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::{fs, thread};

use firesteel_cluster::{Connection, Courier, Credentials, Depot, Invitation, Listener, Port};

use crate::PATIENT;
use crate::transport::echo;

/// Relays one connection, passing what the caller sends through `change`, and gives all of that.
fn relay(
    to: SocketAddr,
    change: fn(usize, &mut [u8]),
) -> (SocketAddr, thread::JoinHandle<Vec<u8>>) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = port.local_addr().unwrap();
    let relay = move || {
        let (caller, server) = (&port.accept().unwrap().0, &TcpStream::connect(to).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| {
                (std::io::copy(&mut &*server, &mut &*caller), caller.shutdown(Shutdown::Both))
            });
            let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
            while let Ok(count @ 1..) = (&*caller).read(&mut buffer) {
                change(seen.len(), &mut buffer[..count]);
                seen.extend_from_slice(&buffer[..count]);
                let _ = (&*server).write_all(&buffer[..count]);
            }
            let _ = server.shutdown(Shutdown::Both);
            seen
        })
    };
    (address, thread::spawn(relay))
}

fn echoed_through(change: fn(usize, &mut [u8])) -> (bool, Vec<u8>) {
    let credentials = Credentials::generate_encrypted().unwrap();
    let listener = Listener::start(&credentials, echo).unwrap();
    let (address, seen) = relay(listener.address(), change);
    let (mut sender, mut receiver) =
        Connection::open(address, &credentials, PATIENT).unwrap().split();
    let text = "a private matter. ".repeat(100_000);
    let is_whole = [5, 70_000, text.len()].into_iter().all(|len| {
        let sent = sender.send(&[&text.as_bytes()[..len]], None).and_then(|()| sender.flush(None));
        sent.and_then(|()| receiver.receive(Some(PATIENT))).is_ok_and(|back| back == text[..len])
    });
    drop((sender, receiver));
    (is_whole, seen.join().unwrap())
}

#[test]
fn frames_arrive_whole_and_cannot_be_read_on_the_way() {
    let (is_whole, seen) = echoed_through(|_, _| {});
    assert!(is_whole && seen.len() > 1_800_000);
    assert!(!seen.windows(7).any(|bytes| bytes == b"private"));
}

#[test]
fn a_changed_byte_ends_the_connection() {
    assert!(!echoed_through(|at, bytes| bytes[0] ^= u8::from(at > 20_000)).0);
}

#[test]
fn a_file_is_fetched_once_for_a_cache_and_only_with_the_secret() {
    let (folder, depot) = (tempfile::tempdir().unwrap(), Arc::<Depot>::default());
    let (source, cache) = (folder.path().join("source"), folder.path().join("cache"));
    fs::write(&source, vec![7; 700_000]).unwrap();
    let digests = [depot.offer_file(&source).unwrap(), depot.offer(bytes::Bytes::new())];
    let credentials = Credentials::generate_encrypted().unwrap();
    let port = Port::bind(Ipv4Addr::LOCALHOST.into(), 0, 0).unwrap();
    let listener = port.serve(&credentials, Some(depot), |_| panic!("it is no executor")).unwrap();
    let invitation =
        Invitation { executor: 0, driver: listener.address().to_string(), credentials };
    let fetch = |invitation: &Invitation| {
        let mut courier = Courier::with_cache(invitation, &cache)?;
        digests
            .iter()
            .map(|it| Ok(fs::read(courier.fetch(it)?)?.len()))
            .collect::<std::io::Result<Vec<_>>>()
    };

    let stranger = Invitation {
        credentials: Credentials::generate_encrypted().unwrap(),
        ..invitation.clone()
    };
    assert!(fetch(&stranger).unwrap_err().to_string().contains("different secret"));
    assert_eq!(fetch(&invitation).unwrap(), [700_000, 0]);
    drop(listener);
    assert_eq!(fetch(&invitation).unwrap(), [700_000, 0]);
}
