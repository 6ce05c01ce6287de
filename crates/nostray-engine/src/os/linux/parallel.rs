//! Spreads reads of `/proc` over a few threads. They are most of what stopping a large tree costs.

use std::thread;

use rustix::process::{Resource, getrlimit};

/// Below this a thread costs more than it saves.
pub const WORTH_A_THREAD: usize = 64;
const MOST_THREADS: usize = 4;

/// `work` gets a part of `items`, and returns one result for each. The threads have ended on return.
pub fn in_parts<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<R> + Sync) -> Vec<R> {
    let wanted = (items.len() / WORTH_A_THREAD).min(MOST_THREADS);
    // The C library reserves 64 MiB of address space for each thread that allocates.
    if wanted < 2 || getrlimit(Resource::As).current.is_some() {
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

pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    in_parts(items, |part| part.iter().map(&work).collect())
}
