//! Registering, changing and removing keys, and who holds the file object meanwhile.

use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;
use std::rc::Rc;

use selectors::{EVENT_READ, EVENT_WRITE, Error, Events, RawFd};

use crate::support::*;

const UNKNOWN: [RawFd; 3] = [999_999, RawFd::MAX, !9];

#[test]
fn register_makes_a_key() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_READ, "data").unwrap();
        let key = selector.get_key(fd).unwrap();
        assert_eq!((key.fd, key.events, key.data), (number(&socket), EVENT_READ, "data"));
        assert!(std::ptr::eq(key.fileobj, &socket));
    });
}

#[test]
fn a_second_register_is_refused_and_leaves_the_first_key() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_READ, "first").unwrap();
        let failed = selector.register(&socket, EVENT_WRITE, "second").unwrap_err();
        assert!(matches!(failed.error, Error::AlreadyRegistered { fd: named } if named == fd));
        assert_eq!(failed.data, "second");
        assert_eq!(
            selector.get_key(fd).map(|key| (key.events, key.data)),
            Some((EVENT_READ, "first"))
        );
        assert_quiet(&mut selector);
    });
}

#[test]
fn an_empty_mask_is_refused_and_the_file_object_comes_back_open() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let mut selector = open(backend);
        let mut failed = selector.register(socket, Events::NONE, ()).unwrap_err();
        assert!(matches!(failed.error, Error::EmptyMask { .. }));
        assert!(selector.is_empty());
        assert_eq!(failed.fileobj.read(&mut [0]).unwrap(), 1);
    });
}

#[test]
fn unregister_hands_the_key_back_once() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_READ | EVENT_WRITE, 7).unwrap();
        let mut key = selector.unregister(fd).unwrap();
        assert_eq!((key.fd, key.events, key.data), (fd, EVENT_READ | EVENT_WRITE, 7));
        assert_quiet(&mut selector);
        assert_eq!(key.fileobj.read(&mut [0]).unwrap(), 1);
        assert!(matches!(selector.unregister(fd), Err(Error::NotRegistered { .. })));
    });
}

#[test]
fn an_unknown_descriptor_has_no_key_and_each_error_names_it() {
    on_every_backend(|backend| {
        let mut selector = open::<TcpStream, ()>(backend);
        for fd in UNKNOWN {
            assert!(selector.get_key(fd).is_none() && selector.data_mut(fd).is_none());
            let errors = [
                selector.unregister(fd).unwrap_err(),
                selector.modify(fd, EVENT_READ).unwrap_err(),
                selector.add_events(fd, EVENT_READ).unwrap_err(),
                selector.remove_events(fd, EVENT_READ).unwrap_err(),
            ];
            for error in errors.map(io::Error::from) {
                assert_eq!(error.kind(), ErrorKind::NotFound);
                assert_eq!(error.to_string(), format!("descriptor {fd} is not registered"));
            }
        }
    });
}

#[test]
fn directions_are_added_and_removed_one_at_a_time() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_READ, ()).unwrap();
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_READ)]);

        selector.add_events(fd, EVENT_WRITE).unwrap();
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_READ | EVENT_WRITE)]);

        selector.remove_events(fd, EVENT_READ).unwrap();
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_WRITE)]);
    });
}

#[test]
fn modify_replaces_the_mask_in_the_kernel_too() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_READ, "data").unwrap();
        selector.modify(fd, EVENT_WRITE).unwrap();
        assert_eq!(
            selector.get_key(fd).map(|key| (key.events, key.data)),
            Some((EVENT_WRITE, "data"))
        );
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_WRITE)]);
        selector.modify(fd, EVENT_READ).unwrap();
        assert_quiet(&mut selector);
    });
}

#[test]
fn the_last_direction_cannot_be_removed() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_WRITE, ()).unwrap();
        assert!(matches!(selector.modify(fd, Events::NONE), Err(Error::EmptyMask { .. })));
        assert!(matches!(selector.remove_events(fd, EVENT_WRITE), Err(Error::EmptyMask { .. })));
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_WRITE)]);
    });
}

#[test]
fn data_changes_in_place_beside_its_file_object() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_READ, [0, 0]).unwrap();
        selector.data_mut(fd).unwrap()[1] = b'y';
        let (mut socket, buffer) = selector.get_mut(fd).unwrap();
        assert_eq!(socket.read(buffer).unwrap(), 1);
        assert_eq!(
            selector.get_key(fd).map(|key| (key.events, &key.data)),
            Some((EVENT_READ, b"xy"))
        );
    });
}

#[test]
fn get_map_lists_every_key_lowest_descriptor_first() {
    on_every_backend(|backend| {
        let (one, other) = pair();
        let mut selector = open(backend);
        assert_eq!((selector.get_map().count(), selector.len(), selector.is_empty()), (0, 0, true));
        let mut expected = [(one, 'a'), (other, 'b')]
            .map(|(socket, data)| (selector.register(socket, EVENT_READ, data).unwrap(), data));
        expected.sort();
        assert_eq!(selector.get_map().map(|key| (key.fd, key.data)).collect::<Vec<_>>(), expected);
        assert_eq!(
            (selector.get_map().count(), selector.len(), selector.is_empty()),
            (2, 2, false)
        );
        assert!(format!("{selector:?}").contains(&format!("{}: READ", expected[0].0)));
    });
}

#[test]
fn a_registered_descriptor_stays_open_until_its_key_is_dropped() {
    on_every_backend(|backend| {
        let (socket, mut peer) = pair();
        let socket = Rc::new(socket);
        let mut selector = open(backend);
        let fd = selector.register(socket.clone(), EVENT_READ, ()).unwrap();
        drop(socket);
        let mut socket = &*selector.get_key(fd).unwrap().fileobj;
        deliver(&peer, socket);
        socket.read_exact(&mut [0]).unwrap();
        drop(selector.unregister(fd));
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    });
}

#[test]
fn an_unregistered_descriptor_is_silent_though_a_duplicate_lives_on() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let _duplicate = socket.try_clone().unwrap();
        let mut selector = open(backend);
        let fd = selector.register(socket, EVENT_READ, ()).unwrap();
        drop(selector.unregister(fd));
        assert_quiet(&mut selector);
    });
}

#[test]
fn closing_or_dropping_a_selector_drops_its_keys() {
    on_every_backend(|backend| {
        for end in [selectors::Selector::close, drop] {
            let (socket, mut peer) = pair();
            let data = Rc::new(());
            let mut selector = open(backend);
            selector.register(socket, EVENT_READ, data.clone()).unwrap();
            end(selector);
            assert_eq!(Rc::strong_count(&data), 1);
            assert_eq!(peer.read(&mut [0]).unwrap(), 0);
        }
    });
}
