use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in another of the host's threads must not keep a tree from being stopped.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
