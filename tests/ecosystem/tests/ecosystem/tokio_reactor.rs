//! The recipe for a crate that needs tokio's own reactor, shown with reqwest: tokio gets a thread,
//! and the loop awaits its tasks.

use std::panic;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::routing::get;
use futures::future::{Either, pending, select};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::fixtures::{app, serve_one_client};
use crate::support::on_every_backend;

// ANCHOR: recipe
/// Runs `future` on a thread of tokio's. As with any task here, dropping the wait cancels it.
async fn on_tokio<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    static TOKIO: LazyLock<Runtime> = LazyLock::new(|| {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        runtime.expect("cannot start tokio")
    });
    let task = AbortOnDropHandle::new(TOKIO.spawn(future));
    task.await.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
}

async fn fetch(client: reqwest::Client, url: String) -> reqwest::Result<String> {
    on_tokio(async move { client.get(url).send().await?.text().await }).await
}
// ANCHOR_END: recipe

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

#[test]
fn reqwest_fetches_from_a_server_on_the_very_loop_that_awaits_it() {
    on_every_backend(async || {
        let (address, _server) = serve_one_client(app()).await;
        assert_eq!(fetch(client(), format!("http://{address}/")).await.unwrap(), "hello");
    });
}

#[test]
fn dropping_the_wait_cancels_the_request() {
    on_every_backend(async || {
        let asked = Arc::new(Notify::new());
        let notify = asked.clone();
        let never_answer = async move || {
            notify.notify_one();
            pending::<()>().await
        };
        let (address, server) = serve_one_client(Router::new().route("/", get(never_answer))).await;
        let client = client();
        let request = Box::pin(fetch(client.clone(), format!("http://{address}/")));
        assert!(matches!(select(request, Box::pin(asked.notified())).await, Either::Right(_)));
        let error = server.await.unwrap_err();
        assert!(error.contains("IncompleteMessage"), "{error}");
    });
}
