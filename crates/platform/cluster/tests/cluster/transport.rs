use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use firesteel_cluster::{Connection, Credentials, Listener, Patience, Receiver, Sender};

use crate::PATIENT;

const BRIEF: Patience = Patience { silence: Duration::from_millis(60), ..PATIENT };
const ABORTED: Patience = Patience { abort: &|| true, ..PATIENT };

pub fn echo(connection: Connection) {
    let (mut sender, mut receiver) = connection.split();
    while let Ok(frame) = receiver.receive(None) {
        let _ = sender.send(&[&frame], None).and_then(|()| sender.flush(None));
    }
}

fn listen(serve: impl Fn(Connection) + Send + Sync + 'static) -> (Listener, Credentials) {
    let credentials = Credentials::generate().unwrap();
    (Listener::start(&credentials, serve).unwrap(), credentials)
}

fn connect((listener, credentials): &(Listener, Credentials)) -> (Sender, Receiver) {
    Connection::open(listener.address(), credentials, PATIENT).unwrap().split()
}

fn assert_echoes((sender, receiver): &mut (Sender, Receiver)) {
    sender.send(&[b"hel", b"", b"lo"], None).unwrap();
    sender.flush(None).unwrap();
    assert_eq!(receiver.receive(Some(PATIENT)).unwrap(), "hello");
}

/// Reads until the listener hangs up, and says how many bytes it sent.
fn await_hang_up(mut stream: &TcpStream) -> usize {
    stream.set_read_timeout(Some(PATIENT.silence)).unwrap();
    let mut bytes = Vec::new();
    if let Err(error) = stream.read_to_end(&mut bytes) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    bytes.len()
}

#[test]
fn frames_of_any_size_arrive_whole_and_in_order() {
    let server = listen(echo);
    assert!(server.0.address().ip().is_loopback());
    let (mut sender, mut receiver) = connect(&server);
    let data: Vec<u8> = (0..9_000_000_u32).map(|index| (index % 251) as u8).collect();
    let sizes = [0, 1, 100, 32_767, 32_768, 65_528, 65_536, 7, 1 << 20, data.len(), 0, 5];
    thread::scope(|scope| {
        scope.spawn(|| {
            for size in sizes {
                sender.send(&[&data[..size / 3], &data[size / 3..size]], Some(PATIENT)).unwrap();
            }
            sender.flush(None).unwrap();
        });
        for size in sizes {
            assert!(receiver.receive(Some(PATIENT)).unwrap() == data[..size], "{size} bytes");
        }
    });
}

#[test]
fn a_wrong_secret_is_refused_by_name_and_never_served() {
    let (served, was_served) = mpsc::channel();
    let (listener, _) = listen(move |_| served.send(()).unwrap());
    let other = Credentials::generate().unwrap();
    let error = Connection::open(listener.address(), &other, PATIENT).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(error.to_string().contains("different secret"), "{error}");
    drop(listener);
    assert!(was_served.recv().is_err());
}

#[test]
fn debug_output_hides_the_secret() {
    assert_eq!(format!("{:?}", Credentials::generate().unwrap()), "Credentials { .. }");
}

#[test]
fn junk_and_silent_callers_are_dropped_and_keep_no_peer_out() {
    let server = listen(echo);
    let call = || TcpStream::connect(server.0.address()).unwrap();
    let silent: Vec<_> = (0..100).map(|_| call()).collect();
    let mut junk = call();
    junk.write_all(&[b'x'; 4096]).unwrap();
    assert!(await_hang_up(&junk) < 100);
    let mut peer = connect(&server);
    assert_echoes(&mut peer);
    // The oldest were pushed out, and the rest meet the deadline, which the real peer does not
    // have.
    silent.iter().for_each(|stream| assert!(await_hang_up(stream) < 100));
    assert_echoes(&mut peer);
}

#[test]
fn a_crowd_of_real_peers_all_get_in() {
    let server = listen(echo);
    thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| assert_echoes(&mut connect(&server)));
        }
    });
}

#[test]
fn a_frozen_listener_cannot_hang_a_caller() {
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, credentials) = (frozen.local_addr().unwrap(), Credentials::generate().unwrap());
    let open = |patience| Connection::open(address, &credentials, patience).unwrap_err();
    assert_eq!(open(BRIEF).kind(), ErrorKind::TimedOut);
    assert_eq!(open(ABORTED).kind(), ErrorKind::ConnectionAborted);
    assert!(open(BRIEF).to_string().contains(&address.to_string()));
}

#[test]
fn a_wait_to_receive_can_time_out_or_be_aborted_and_then_go_on() {
    let server = listen(echo);
    let mut peer = connect(&server);
    assert_eq!(peer.1.receive(Some(BRIEF)).unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(peer.1.receive(Some(ABORTED)).unwrap_err().kind(), ErrorKind::ConnectionAborted);
    assert_echoes(&mut peer);
}

#[test]
fn a_send_to_a_peer_that_does_not_read_times_out_and_ends_the_connection() {
    let (keep, _kept) = mpsc::channel();
    let server = listen(move |connection| keep.send(connection).unwrap());
    let (mut sender, _receiver) = connect(&server);
    let block = vec![0; 1 << 20];
    let error = (0..).find_map(|_| sender.send(&[&block], Some(BRIEF)).err()).unwrap();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert_eq!(sender.send(&[&block], None).unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn closing_wakes_a_blocked_receiver() {
    let server = listen(echo);
    let (sender, mut receiver) = connect(&server);
    let blocked = thread::spawn(move || receiver.receive(None));
    sender.closer().close();
    assert_eq!(blocked.join().unwrap().unwrap_err().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn dropping_the_listener_ends_its_connections_and_threads() {
    let token = Arc::new(());
    let held = Arc::clone(&token);
    let server = listen(move |connection| {
        let _held = &held;
        echo(connection);
    });
    let mut peer = connect(&server);
    assert_echoes(&mut peer);
    drop(server);
    assert_eq!(Arc::strong_count(&token), 1);
    assert_eq!(peer.1.receive(Some(PATIENT)).unwrap_err().kind(), ErrorKind::UnexpectedEof);
}
