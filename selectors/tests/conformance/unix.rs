//! What only Unix has: pipes, files, numbers that are reused, and the selector's own descriptor.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use selectors::{Backend, EVENT_READ, EVENT_WRITE, Error, Ready, Wakeup};

use crate::support::*;

#[test]
fn another_object_with_a_registered_descriptor_is_refused() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open::<Box<dyn AsFd>, ()>(backend);
        selector.register(Box::new(&socket), EVENT_READ, ()).unwrap();
        let failed = selector.register(Box::new(socket.as_fd()), EVENT_READ, ()).unwrap_err();
        assert_eq!(io::Error::from(failed).kind(), io::ErrorKind::AlreadyExists);
    });
}

#[test]
fn the_new_owner_of_a_number_is_watched_and_gets_none_of_the_old_events() {
    on_every_backend(|backend| {
        let ((old, _old_peer), (new, new_peer)) = (readable_pair(), pair());
        let _duplicate = old.try_clone().unwrap();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        let fd = selector.register(OwnedFd::from(old), EVENT_READ, ()).unwrap();
        selector.select(&mut ready, None).unwrap();

        let reused = sys::reuse(selector.unregister(fd).unwrap().fileobj, &new);
        assert_eq!(selector.register(reused, EVENT_READ, ()).unwrap(), fd);
        assert_eq!(ready.next(&selector), None);
        assert_quiet(&mut selector);

        deliver(&new_peer, &new);
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_READ)]);
    });
}

#[test]
fn an_empty_pipe_is_readable_once_its_writer_has_gone() {
    on_every_backend(|backend| {
        let (reader, writer) = io::pipe().unwrap();
        let mut selector = open(backend);
        let fd = selector.register(reader, EVENT_READ, ()).unwrap();
        assert_quiet(&mut selector);
        drop(writer);
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_READ)]);
    });
}

#[test]
fn a_full_pipe_is_writable_once_its_reader_has_gone() {
    on_every_backend(|backend| {
        let (reader, writer) = io::pipe().unwrap();
        sys::set_nonblocking(&writer);
        fill(&writer);
        let mut selector = open(backend);
        let fd = selector.register(&writer, EVENT_WRITE, ()).unwrap();
        assert_quiet(&mut selector);
        drop(reader);
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_WRITE)]);
        assert_eq!((&writer).write(b"x").unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_full_unix_socket_is_writable_once_it_is_shut_down() {
    on_every_backend(|backend| {
        let (socket, mut peer) = UnixStream::pair().unwrap();
        socket.set_nonblocking(true).unwrap();
        fill(&socket);
        peer.write_all(b"input that nobody reads").unwrap();
        let mut selector = open(backend);
        let fd = selector.register(&socket, EVENT_WRITE, ()).unwrap();
        assert_quiet(&mut selector);
        thread::scope(|scope| {
            scope.spawn(|| {
                // The test holds in either order; the pause makes the harder one likely.
                thread::sleep(Duration::from_millis(5));
                peer.shutdown(Shutdown::Both).unwrap();
            });
            assert_eq!(ready_soon(&mut selector), [(fd, EVENT_WRITE)]);
        });
        assert_eq!((&socket).write(b"x").unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    });
}

#[test]
fn a_pipe_that_is_already_broken_can_be_registered() {
    on_every_backend(|backend| {
        let (_, writer) = io::pipe().unwrap();
        let mut selector = open(backend);
        let fd = selector.register(writer, EVENT_WRITE, ()).unwrap();
        assert_eq!(ready_soon(&mut selector), [(fd, EVENT_WRITE)]);
        let _key = selector.unregister(fd).unwrap();
        assert_quiet(&mut selector);
    });
}

#[test]
fn a_regular_file_is_always_ready_or_is_refused_and_leaves_no_key() {
    on_every_backend(|backend| {
        let file = File::open(std::env::current_exe().unwrap()).unwrap();
        let mut selector = open(backend);
        let outcome = selector.register(&file, EVENT_READ, ());
        if let Backend::Epoll | Backend::Kqueue = backend {
            let error = outcome.unwrap_err().error;
            assert!(matches!(error, Error::NotPollable { fd } if fd == number(&file)));
            assert!(selector.is_empty() && selector.get_key(number(&file)).is_none());
            assert_quiet(&mut selector);
        } else {
            assert_eq!(ready_now(&mut selector), [(outcome.unwrap(), EVENT_READ)]);
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn epoll_refuses_dev_null_and_says_why() {
    let file = File::open("/dev/null").unwrap();
    let error = open(Backend::Epoll).register(&file, EVENT_READ, ()).unwrap_err();
    let fd = number(&file);
    assert_eq!(
        error.to_string(),
        format!("cannot watch descriptor {fd}: this kind of file cannot be polled")
    );
}

#[test]
fn a_descriptor_of_ours_does_not_survive_exec() {
    on_every_backend(|backend| {
        let expected = (!matches!(backend, Backend::Poll | Backend::Select)).then_some(true);
        assert_eq!(
            open::<TcpStream, ()>(backend).fileno().map(|fd| sys::is_close_on_exec(&fd)),
            expected
        );
    });
    assert!(
        [Wakeup::new(), Wakeup::portable()]
            .into_iter()
            .all(|wakeup| sys::is_close_on_exec(&wakeup.unwrap()))
    );
}

#[test]
fn one_selector_can_watch_another() {
    on_every_backend(|backend| {
        if let Backend::Epoll | Backend::Kqueue = backend {
            let (socket, peer) = pair();
            let (mut inner, mut outer) = (open(backend), open(Backend::Poll));
            inner.register(&socket, EVENT_READ, ()).unwrap();
            let fd = outer.register(inner.fileno().unwrap(), EVENT_READ, ()).unwrap();
            assert_quiet(&mut outer);
            deliver(&peer, &socket);
            assert_eq!(ready_soon(&mut outer), [(fd, EVENT_READ)]);
        }
    });
}

#[test]
fn a_timeout_under_a_millisecond_sleeps_and_does_not_spin() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let mut selector = open(backend);
        assert_short_waits_sleep(&mut selector);
        selector.register(socket, EVENT_READ, ()).unwrap();
        assert_short_waits_sleep(&mut selector);
    });
}
