//! Masks, the names of the back ends, and which is the default.

use std::io::ErrorKind;
use std::net::TcpStream;

use selectors::{Backend, DefaultSelector, EVENT_READ, EVENT_WRITE, Events, Selector};

#[test]
fn masks_are_sets() {
    let both = EVENT_READ | EVENT_WRITE;
    assert_eq!(
        (both & EVENT_READ, both - EVENT_READ, EVENT_READ - EVENT_WRITE),
        (EVENT_READ, EVENT_WRITE, EVENT_READ)
    );
    assert!(
        both.contains(EVENT_WRITE)
            && !EVENT_WRITE.contains(both)
            && (EVENT_READ & EVENT_WRITE).is_empty()
    );
    let mut mask = Events::default();
    mask |= both;
    mask -= EVENT_READ;
    assert_eq!(mask, EVENT_WRITE);
    mask &= EVENT_READ;
    assert_eq!(format!("{mask} {EVENT_READ} {EVENT_WRITE} {both:?}"), "NONE READ WRITE READ|WRITE");
}

#[test]
fn back_ends_parse_from_their_names() {
    assert_eq!(
        Backend::ALL.map(|backend| backend.to_string()),
        ["kqueue", "epoll", "devpoll", "poll", "select"]
    );
    for backend in Backend::ALL {
        assert_eq!(backend.to_string().parse(), Ok(backend));
    }
    assert_eq!(" Poll\r\n".parse(), Ok(Backend::Poll));
    assert_eq!(
        "iocp".parse::<Backend>().unwrap_err().to_string(),
        r#"unknown selector "iocp": expected one of kqueue, epoll, devpoll, poll, select"#
    );
}

#[test]
fn the_platform_has_its_back_ends_and_the_best_is_the_default() {
    let expected: &[Backend] = match std::env::consts::OS {
        "linux" => &[Backend::Epoll, Backend::Poll, Backend::Select],
        "macos" | "freebsd" => &[Backend::Kqueue, Backend::Poll, Backend::Select],
        "illumos" => &[Backend::Devpoll, Backend::Poll, Backend::Select],
        "windows" => &[Backend::Select],
        _ => &[Backend::Poll, Backend::Select],
    };
    assert_eq!(Backend::available(), expected);
    assert_eq!(DefaultSelector::<TcpStream>::new().unwrap().backend(), expected[0]);
    for backend in Backend::ALL {
        match Selector::<TcpStream>::with_backend(backend) {
            Ok(selector) => assert_eq!(selector.backend(), backend),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Unsupported);
                assert_eq!(
                    error.to_string(),
                    format!("cannot open the {backend} selector: unsupported")
                );
            }
        }
    }
}
