//! Tasks that succeed or fail together.
//!
//! The group owns every member's `Task`, so none outlives it. A member files its own handle under
//! `finished` as it ends, and cancels the rest if it failed, whether or not anyone awaits the group.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use futures::{FutureExt, Stream};

use crate::burst::shrink_if_sparse;
use crate::sync::Semaphore;
use crate::table::{Table, Vacancy};
use crate::task::boxed_if_large;
use crate::{Task, spawn};

/// A set of tasks in which the first error or panic cancels the rest. Dropping it cancels all.
///
/// Take the results as they come with [`next`](Self::next) or as a [`Stream`], or all at once with
/// [`join`](Self::join). They are kept until taken. An error or panic that is never taken goes to
/// the loop's exception handler.
///
/// ```
/// use runtime::{TaskGroup, block_on};
///
/// block_on(async {
///     let mut group = TaskGroup::with_limit(2);
///     for text in ["1", "2", "3"] {
///         group.spawn(async move { text.parse::<u32>() });
///     }
///     assert_eq!(group.join().await, Ok(vec![1, 2, 3]));
/// });
/// ```
#[must_use = "dropping a task group cancels its tasks"]
pub struct TaskGroup<T: 'static, E: Display + 'static> {
    shared: Rc<Shared<T, E>>,
    limit: Option<Semaphore>,
    spawned: u64,
}

struct Shared<T, E> {
    running: RefCell<Table<Option<Member<T, E>>>>,
    running_count: Cell<usize>,
    finished: RefCell<VecDeque<Member<T, E>>>,
    /// Whether the last of `finished` is a failure. Nothing runs while it is.
    failed: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

struct Member<T, E> {
    number: u64,
    task: Task<Result<T, E>>,
}

impl<T, E> Vacancy for Option<Member<T, E>> {
    fn is_vacant(&self) -> bool {
        self.is_none()
    }
}

impl<T, E> Shared<T, E> {
    fn cancel_running(&self) {
        self.running_count.set(0);
        drop(self.running.take());
    }
}

impl<T: 'static, E: Display + 'static> TaskGroup<T, E> {
    /// Makes an empty group.
    pub fn new() -> Self {
        let (running, running_count, finished, failed, waker) = Default::default();
        let shared = Rc::new(Shared { running, running_count, finished, failed, waker });
        Self { shared, limit: None, spawned: 0 }
    }

    /// Makes an empty group that runs up to `limit` tasks at once. The others wait, unpolled, and
    /// start in the order they were spawned.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn with_limit(limit: usize) -> Self {
        assert!(limit > 0, "a task group needs a limit of at least 1");
        let mut group = Self::new();
        group.limit = Some(Semaphore::new(limit));
        group
    }

    /// Runs `future` as a task of the group. While the group holds a failure that has not been
    /// taken, `future` is cancelled with the rest: it never starts.
    ///
    /// # Panics
    ///
    /// If no loop is running.
    #[track_caller]
    pub fn spawn<F: Future<Output = Result<T, E>> + 'static>(&mut self, future: F) {
        boxed_if_large!(future: F => self.start(future))
    }

    #[track_caller]
    fn start(&mut self, future: impl Future<Output = Result<T, E>> + 'static) {
        if self.shared.failed.get() {
            return;
        }
        let (key, number) = (self.shared.running.borrow_mut().claim(), self.spawned);
        let ticket = Ticket { group: self.shared.clone(), key, number, succeeded: false };
        let future = future.map(move |result| ticket.hand_in(result));
        let task = match self.limit.clone() {
            None => spawn(future),
            Some(limit) => {
                let turn = async move { limit.acquire().await };
                spawn(turn.then(|permit| future.inspect(move |_| drop(permit))))
            }
        };
        self.shared.running.borrow_mut()[key] = Some(Member { number, task });
        self.shared.running_count.update(|count| count + 1);
        self.spawned += 1;
    }

    /// Waits for the next task to finish, and gives `None` if there is none. A panic resumes here.
    ///
    /// A failure is the last result, and leaves the group empty and ready for use. Cancel-safe.
    pub async fn next(&mut self) -> Option<Result<T, E>> {
        poll_fn(|cx| self.poll_member(cx)).await.map(|(_, result)| result)
    }

    /// Waits for every task. Gives the results not yet taken, in the order the tasks were spawned,
    /// or else the first error. A panic resumes here.
    ///
    /// Cancelling it drops the group, and so cancels the tasks.
    pub async fn join(mut self) -> Result<Vec<T>, E> {
        let mut values = Vec::with_capacity(self.len());
        while let Some((number, result)) = poll_fn(|cx| self.poll_member(cx)).await {
            values.push((number, result?));
        }
        values.sort_by_key(|(number, _)| *number);
        Ok(values.into_iter().map(|(_, value)| value).collect())
    }

    /// How many tasks have a result still to be taken, finished or not.
    pub fn len(&self) -> usize {
        self.shared.running_count.get() + self.shared.finished.borrow().len()
    }

    /// Whether [`next`](Self::next) would give `None`.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn poll_member(&mut self, cx: &mut Context<'_>) -> Poll<Option<(u64, Result<T, E>)>> {
        let shared = &*self.shared;
        let Some(mut member) = shared.finished.borrow_mut().pop_front() else {
            if self.is_empty() {
                return Poll::Ready(None);
            }
            shared.waker.set(Some(cx.waker().clone()));
            return Poll::Pending;
        };
        shrink_if_sparse(&mut shared.finished.borrow_mut());
        // Cleared first, because taking a failure may unwind.
        let is_failure = shared.finished.borrow().is_empty() && shared.failed.take();
        let result = member.task.poll_unpin(cx);
        let number = member.number;
        if result.is_pending() {
            // The budget has run out.
            shared.finished.borrow_mut().push_front(member);
            shared.failed.update(|failed| failed | is_failure);
        }
        Poll::Ready(Some((number, ready!(result))))
    }
}

/// Travels with a member's future, and is dropped however that ends.
struct Ticket<T, E> {
    group: Rc<Shared<T, E>>,
    key: u32,
    number: u64,
    succeeded: bool,
}

impl<T, E> Ticket<T, E> {
    fn hand_in(mut self, result: Result<T, E>) -> Result<T, E> {
        self.succeeded = result.is_ok();
        result
    }
}

impl<T, E> Drop for Ticket<T, E> {
    fn drop(&mut self) {
        let group = &*self.group;
        let mut running = group.running.borrow_mut();
        let own = |entry: &mut Option<Member<T, E>>| entry.take_if(|it| it.number == self.number);
        let Some(member) = running.get_mut(self.key).and_then(own) else {
            return; // The group has cancelled this task.
        };
        running.release(self.key);
        running.shrink_if_sparse();
        drop(running);
        group.running_count.update(|count| count - 1);
        group.finished.borrow_mut().push_back(member);
        if !self.succeeded {
            group.failed.set(true);
            group.cancel_running();
        }
        if let Some(waker) = group.waker.take() {
            waker.wake();
        }
    }
}

impl<T: 'static, E: Display + 'static> Stream for TaskGroup<T, E> {
    type Item = Result<T, E>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_member(cx).map(|member| member.map(|(_, result)| result))
    }
}

impl<T: 'static, E: Display + 'static> Drop for TaskGroup<T, E> {
    fn drop(&mut self) {
        self.shared.cancel_running();
        let mut finished = self.shared.finished.take();
        if self.shared.failed.get()
            && let Some(failure) = finished.pop_back()
        {
            failure.task.detach();
        }
    }
}

impl<T: 'static, E: Display + 'static> Default for TaskGroup<T, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: 'static, E: Display + 'static> fmt::Debug for TaskGroup<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskGroup").field("len", &self.len()).finish()
    }
}
