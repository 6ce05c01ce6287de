//! Spreads reads of `/proc` over a few threads. They are most of what stopping a large tree costs.

use std::thread;

use rustix::process::{Resource, getrlimit};

use super::time_limit;

/// With fewer items than this, a thread costs more than it saves.
pub const WORTH_A_THREAD: usize = 64;
const MOST_THREADS: usize = 4;

pub fn is_address_space_limited() -> bool {
    getrlimit(Resource::As).current.is_some()
}

/// `read` gets a part of `items`, and returns one result for each. It runs as a [`time_limit::batch`].
pub fn in_parts<T: Send + Sync + 'static, R: Send + 'static>(
    items: Vec<T>,
    read: impl Fn(&[T]) -> Vec<R> + Send + Sync + 'static,
) -> Vec<R> {
    if items.is_empty() {
        return Vec::new();
    }
    time_limit::batch(move || split(&items, &read))
}

fn split<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<R> + Sync) -> Vec<R> {
    let wanted = (items.len() / WORTH_A_THREAD).min(MOST_THREADS);
    // The C library reserves 64 MiB of address space for each thread that allocates.
    if wanted < 2 || is_address_space_limited() {
        return work(items);
    }
    let threads = thread::available_parallelism().map_or(1, |cores| wanted.min(cores.get()));
    let (first, rest) = items.split_at(items.len().div_ceil(threads));
    thread::scope(|scope| {
        let work = &work;
        let start = |part| {
            (
                part,
                thread::Builder::new().spawn_scoped(scope, move || work(part)),
            )
        };
        let helpers: Vec<_> = rest.chunks(first.len()).map(start).collect();
        let mut results = work(first);
        for (part, helper) in helpers {
            // A tree that has used up the process limit leaves none for a thread.
            let done = helper.ok().and_then(|helper| helper.join().ok());
            results.extend(done.unwrap_or_else(|| work(part)));
        }
        results
    })
}

pub fn map<T: Send + Sync + 'static, R: Send + 'static>(
    items: Vec<T>,
    read: impl Fn(&T) -> R + Send + Sync + 'static,
) -> Vec<R> {
    in_parts(items, move |part| part.iter().map(&read).collect())
}
