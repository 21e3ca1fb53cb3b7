//! The ready list: it holds one round only, and follows changes that are made while it is walked.

use std::io::Read;
use std::time::Duration;

use selectors::{EVENT_READ, EVENT_WRITE, Ready};

use crate::support::*;

#[test]
fn nothing_is_left_over_from_an_earlier_round() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        selector.register(&socket, EVENT_READ, ()).unwrap();
        selector.select(&mut ready, None).unwrap();
        assert_eq!(ready.len(), 1);
        (&socket).read_exact(&mut [0]).unwrap();
        selector.select(&mut ready, Some(Duration::ZERO)).unwrap();
        assert!(ready.is_empty());
        assert_eq!(ready.next(&selector), None);
    });
}

#[test]
fn each_entry_is_given_once() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        let fd = selector.register(socket, EVENT_WRITE, ()).unwrap();
        selector.select(&mut ready, None).unwrap();
        assert_eq!(ready.next(&selector), Some((fd, EVENT_WRITE)));
        assert_eq!((ready.next(&selector), ready.len()), (None, 0));
    });
}

#[test]
fn a_key_unregistered_during_the_walk_is_skipped() {
    on_every_backend(|backend| {
        let (one, other) = pair();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        selector.register(&one, EVENT_WRITE, number(&other)).unwrap();
        selector.register(&other, EVENT_WRITE, number(&one)).unwrap();
        selector.select(&mut ready, None).unwrap();
        assert_eq!(ready.len(), 2);
        let (first, _) = ready.next(&selector).unwrap();
        selector.unregister(selector.get_key(first).unwrap().data).unwrap();
        assert_eq!(ready.next(&selector), None);
    });
}

#[test]
fn a_new_key_with_the_same_number_waits_for_the_next_round() {
    on_every_backend(|backend| {
        let (socket, _peer) = pair();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        let fd = selector.register(&socket, EVENT_WRITE, ()).unwrap();
        selector.select(&mut ready, None).unwrap();
        selector.unregister(fd).unwrap();
        selector.register(&socket, EVENT_WRITE, ()).unwrap();
        assert_eq!(ready.next(&selector), None);
        assert_eq!(ready_now(&mut selector), [(fd, EVENT_WRITE)]);
    });
}

#[test]
fn an_entry_is_masked_by_the_interest_of_the_moment() {
    on_every_backend(|backend| {
        let (socket, _peer) = readable_pair();
        let (mut selector, mut ready) = (open(backend), Ready::new());
        let fd = selector.register(socket, EVENT_READ | EVENT_WRITE, ()).unwrap();
        selector.select(&mut ready, None).unwrap();
        selector.modify(fd, EVENT_WRITE).unwrap();
        assert_eq!(walk(&mut ready, &selector), [(fd, EVENT_WRITE)]);

        selector.select(&mut ready, None).unwrap();
        selector.modify(fd, EVENT_READ).unwrap();
        assert_eq!(walk(&mut ready, &selector), []);
    });
}
