//! The runtime borrows a signal's action, and gives it back as it found it.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use runtime::signal::{Signal, Signals};

use crate::isolated;
use crate::sys::{action, count_calls, handler, ignore, raise, set_default};

#[test]
fn the_default_action_is_back_once_the_last_listener_has_gone() {
    isolated(async || {
        set_default(Signal::INT);
        let first = Signals::new([Signal::INT]).unwrap();
        let mut second = Signals::new([Signal::INT]).unwrap();
        drop(first);
        raise(Signal::INT);
        assert_eq!(second.recv().await, Signal::INT);
        drop(second);
        assert_eq!(handler(Signal::INT), libc::SIG_DFL);
    });
}

#[test]
fn an_ignored_signal_can_be_listened_for_and_is_then_ignored_again() {
    isolated(async || {
        ignore(Signal::HUP);
        let mut signals = Signals::new([Signal::HUP]).unwrap();
        raise(Signal::HUP);
        assert_eq!(signals.recv().await, Signal::HUP);
        drop(signals);
        assert_eq!(handler(Signal::HUP), libc::SIG_IGN);
    });
}

#[test]
fn the_programs_own_handler_comes_back() {
    isolated(async || {
        let calls = count_calls(Signal::USR1);
        let signals = Signals::new([Signal::USR1]).unwrap();
        raise(Signal::USR1);
        assert_eq!(calls.load(SeqCst), 0);
        drop(signals);
        raise(Signal::USR1);
        assert_eq!(calls.load(SeqCst), 1);
    });
}

#[test]
fn a_handler_set_on_top_of_a_listener_is_not_undone() {
    isolated(async || {
        set_default(Signal::USR1);
        let signals = Signals::new([Signal::USR1]).unwrap();
        let calls = count_calls(Signal::USR1);
        drop(signals);
        raise(Signal::USR1);
        assert_eq!(calls.load(SeqCst), 1);
    });
}

#[test]
fn a_refused_set_leaves_every_action_as_it_was() {
    isolated(async || {
        set_default(Signal::HUP);
        Signals::new([Signal::HUP, Signal::KILL]).unwrap_err();
        assert_eq!(handler(Signal::HUP), libc::SIG_DFL);
    });
}

#[test]
fn interrupted_calls_are_restarted() {
    isolated(async || {
        let _signals = Signals::new([Signal::USR1]).unwrap();
        assert_ne!(action(Signal::USR1).sa_flags & libc::SA_RESTART, 0);
    });
}

#[test]
fn a_child_finds_nothing_blocked_or_ignored() {
    isolated(async || {
        set_default(Signal::TERM);
        let _signals = Signals::new([Signal::TERM]).unwrap();
        let status = Command::new("sh").args(["-c", "kill -TERM $$"]).status().unwrap();
        assert_eq!(status.signal(), Some(libc::SIGTERM));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn our_children_inherit_what_the_program_blocked_or_ignored_and_nothing_more() {
    isolated(async || {
        let arguments = ["-E", "^Sig(Blk|Ign)", "/proc/self/status"];
        let of_std = || Command::new("grep").args(arguments).output().unwrap().stdout;
        ignore(Signal::USR1);
        crate::sys::block(Signal::USR2);
        set_default(Signal::TERM);
        let expected = String::from_utf8(of_std()).unwrap();
        let ignored = expected.split_whitespace().last().unwrap();
        assert_ne!(u64::from_str_radix(ignored, 16).unwrap() & 1 << (libc::SIGUSR1 - 1), 0);

        let _signals = Signals::new([Signal::TERM]).unwrap();
        let mut command = runtime::process::Command::new("grep");
        let in_our_group = command.args(arguments).output().await.unwrap();
        let in_its_own = command.process_group().output().await.unwrap();
        for output in [in_our_group, in_its_own] {
            assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
        }
    });
}
