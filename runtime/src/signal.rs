//! Unix signals as events of the loop: [`ctrl_c`], a stream of [`Signals`], or a callback set with
//! [`EventLoop::add_signal_handler`](crate::EventLoop::add_signal_handler).
//!
//! Every listener, on every loop of the process, gets each delivery of its signal. While a signal
//! has a listener, that takes the place of its earlier action; when the last listener goes, the
//! earlier action is back. Nothing is ever blocked or ignored, so children inherit nothing from
//! the runtime.
//!
//! ```
//! use runtime::signal::{Signal, Signals};
//!
//! runtime::block_on(async {
//!     let mut signals = Signals::new([Signal::HUP, Signal::TERM])?;
//! #   std::process::Command::new("sh").args(["-c", "kill -TERM $PPID"]).status()?;
//!     while signals.recv().await == Signal::HUP {
//!         println!("reloading");
//!     }
//!     println!("stopping");
//!     std::io::Result::Ok(())
//! })?;
//! # std::io::Result::Ok(())
//! ```

mod callbacks;
mod hub;
mod interrupt;
mod number;
mod signals;

pub use interrupt::ctrl_c;
pub use number::Signal;
pub use signals::Signals;
