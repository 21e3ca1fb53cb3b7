//! Random sequences of calls and traffic, from a fixed seed, checked step by step against a model
//! of a few arrays.

use std::io::Read;
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use selectors::{Backend, EVENT_READ, EVENT_WRITE, Events, Ready};

use crate::support::*;

const SOCKETS: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Step {
    Register(Events),
    Modify(Events),
    Add(Events),
    Remove(Events),
    Unregister,
    PeerSends,
    PeerHalfCloses,
    Read,
    Select,
    Walk,
}

fn steps() -> impl Strategy<Value = Vec<(Step, usize)>> {
    let mask = || prop::sample::select(&[Events::NONE, EVENT_READ, EVENT_WRITE][..]);
    let mask = || (mask(), mask()).prop_map(|(one, other)| one | other);
    let step = prop_oneof![
        6 => mask().prop_map(Step::Register),
        3 => mask().prop_map(Step::Modify),
        2 => mask().prop_map(Step::Add),
        2 => mask().prop_map(Step::Remove),
        4 => Just(Step::Unregister),
        3 => Just(Step::PeerSends),
        1 => Just(Step::PeerHalfCloses),
        3 => Just(Step::Read),
        4 => Just(Step::Select),
        4 => Just(Step::Walk),
    ];
    prop::collection::vec((step, 0..SOCKETS), 0..200)
}

/// What should be true of one socket.
#[derive(Clone, Copy, Default)]
struct Model {
    /// Empty while it is not registered.
    interest: Events,
    /// What the latest `select` found, until that is walked or the key goes.
    listed: Events,
    has_byte: bool,
    at_end: bool,
}

impl Model {
    /// Whether a change of interest should succeed.
    fn change(&mut self, new: Events) -> bool {
        let valid = !self.interest.is_empty() && !new.is_empty();
        if valid {
            self.interest = new;
        }
        valid
    }

    fn ready(&self) -> Events {
        self.interest
            & if self.has_byte || self.at_end { EVENT_READ | EVENT_WRITE } else { EVENT_WRITE }
    }
}

fn check(backend: Backend, steps: Vec<(Step, usize)>) {
    let mut pairs: [(TcpStream, TcpStream); SOCKETS] = std::array::from_fn(|_| pair());
    pairs.sort_by_key(|(socket, _)| number(socket));
    let mut models = [Model::default(); SOCKETS];
    let (mut selector, mut ready) = (open(backend), Ready::new());
    let nonempty = |masks: [Events; SOCKETS]| -> Vec<_> {
        pairs
            .iter()
            .map(|(socket, _)| number(socket))
            .zip(masks)
            .filter(|(_, mask)| !mask.is_empty())
            .collect()
    };

    for (step, which) in steps {
        let (mut socket, peer, model) = (&pairs[which].0, &pairs[which].1, &mut models[which]);
        let fd = number(socket);
        match step {
            Step::Register(mask) => {
                let valid = model.interest.is_empty() && !mask.is_empty();
                assert_eq!(selector.register(socket, mask, ()).is_ok(), valid);
                if valid {
                    model.interest = mask;
                }
            }
            Step::Modify(mask) => assert_eq!(selector.modify(fd, mask).is_ok(), model.change(mask)),
            Step::Add(mask) => assert_eq!(
                selector.add_events(fd, mask).is_ok(),
                model.change(model.interest | mask)
            ),
            Step::Remove(mask) => {
                assert_eq!(
                    selector.remove_events(fd, mask).is_ok(),
                    model.change(model.interest - mask)
                );
            }
            Step::Unregister => {
                assert_eq!(
                    selector.unregister(fd).map_or(Events::NONE, |key| key.events),
                    model.interest
                );
                (model.interest, model.listed) = (Events::NONE, Events::NONE);
            }
            Step::PeerSends if !model.has_byte && !model.at_end => {
                deliver(peer, socket);
                model.has_byte = true;
            }
            Step::PeerHalfCloses if !model.has_byte && !model.at_end => {
                peer.shutdown(Shutdown::Write).unwrap();
                assert_eq!(socket.peek(&mut [0]).unwrap(), 0);
                model.at_end = true;
            }
            Step::Read if model.has_byte => {
                socket.read_exact(&mut [0]).unwrap();
                model.has_byte = false;
            }
            Step::PeerSends | Step::PeerHalfCloses | Step::Read => {}
            Step::Select => {
                selector.select(&mut ready, Some(Duration::ZERO)).unwrap();
                models.iter_mut().for_each(|model| model.listed = model.ready());
                assert_eq!(ready.len(), nonempty(models.map(|model| model.listed)).len());
            }
            Step::Walk => {
                assert_eq!(
                    walk(&mut ready, &selector),
                    nonempty(models.map(|model| model.listed & model.interest))
                );
                models.iter_mut().for_each(|model| model.listed = Events::NONE);
            }
        }
        let keys: Vec<_> = selector.get_map().map(|key| (key.fd, key.events)).collect();
        assert_eq!(keys, nonempty(models.map(|model| model.interest)));
    }
}

#[test]
fn any_sequence_of_calls_agrees_with_the_model() {
    on_every_backend(|backend| {
        let config = Config {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&steps(), |steps| {
            check(backend, steps);
            Ok(())
        });
        outcome.unwrap();
    });
}
