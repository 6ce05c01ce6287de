//! The cleanup stack in a tokio test. The steps run as they do for any other test, but off the
//! runtime's thread, which stays free to serve them.

use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::task::Poll;
use std::thread;

use nostray::Stop;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::{Cleanup, CleanupError, Stage, StepResult, steps};

const RUNTIME_BLOCKED: &str =
    "an async step cannot run while its runtime is blocked: use Cleanup::scope or run_async";

impl Cleanup {
    /// Runs an async test with a new stack, and awaits the cleanup even if the test panics.
    ///
    /// ```
    /// use nostray_test::{Cleanup, Stage};
    ///
    /// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
    /// Cleanup::scope(async |cleanup| {
    ///     let server = tokio::spawn(std::future::pending::<()>());
    ///     cleanup.defer_async(Stage::Servers, "mock", async move {
    ///         server.abort();
    ///         let _ = server.await;
    ///         Ok(())
    ///     });
    /// })
    /// .await;
    /// # });
    /// ```
    ///
    /// # Panics
    ///
    /// With the test's panic if there was one, and otherwise if the cleanup failed.
    pub async fn scope<T>(test: impl AsyncFnOnce(&Self) -> T) -> T {
        let cleanup = Self::new();
        let result = catch_unwind(test(&cleanup)).await;
        match (result, cleanup.run_async().await) {
            (Ok(value), Ok(())) => value,
            (Ok(_), Err(error)) => panic!("{error}"),
            (Err(payload), cleaned) => {
                if let Err(error) = cleaned {
                    eprintln!("{error}");
                }
                panic::resume_unwind(payload)
            }
        }
    }

    /// [`tree`](Self::tree), for a tree from `spawn_async`.
    pub fn tree_async(
        &self,
        name: impl Into<String>,
        mut tree: nostray::tokio::Tree,
    ) -> nostray::tokio::Handle {
        let handle = tree.handle();
        self.defer_async(Stage::Processes, name, async move {
            steps::confirm(&tree.stop(Stop::default()).await?)
        });
        handle
    }

    /// Registers a future for any stage. It is first polled when its turn comes.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn defer_async(
        &self,
        stage: Stage,
        name: impl Into<String>,
        action: impl Future<Output = StepResult> + Send + 'static,
    ) {
        let runtime = Handle::current();
        let only_thread = (runtime.runtime_flavor() == RuntimeFlavor::CurrentThread)
            .then(|| thread::current().id());
        let action = move |caller| {
            if only_thread == Some(caller) {
                return Err(RUNTIME_BLOCKED.into());
            }
            runtime.block_on(action)
        };
        self.push(stage, name.into(), Box::new(action));
    }

    /// [`run`](Self::run), without blocking the runtime.
    ///
    /// The steps are taken and started by this call, not by the first poll. Dropping the future
    /// does not cancel them.
    pub fn run_async(&self) -> impl Future<Output = Result<(), CleanupError>> + Send + use<> {
        let steps = self.take();
        let task = tokio::task::spawn_blocking(|| steps::run(steps));
        async { task.await.expect("the runtime outlives the cleanup") }
    }
}

async fn catch_unwind<T>(future: impl Future<Output = T>) -> thread::Result<T> {
    let mut future = pin!(future);
    poll_fn(|context| {
        match panic::catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(context))) {
            Ok(poll) => poll.map(Ok),
            Err(payload) => Poll::Ready(Err(payload)),
        }
    })
    .await
}
