use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use leaky::{leak, stray};

#[test]
fn tidy() {
    assert!(stray("run [ exit=0 ]").status().unwrap().success());
}

#[test]
fn fails() {
    tidy();
    panic!("an ordinary failure");
}

/// Reaches its leak only in the directory and environment that cargo gives it.
#[test]
fn plain() {
    assert_eq!(env::var("CARGO_PKG_NAME").unwrap(), "leaky");
    assert!(fs::exists("tests/api.rs").unwrap());
    assert!(env::vars().all(|(_, value)| !value.contains("blame --wrap")));
    leak("plain");
}

#[test]
fn daemon() {
    let mut stray = stray("detach [ tag=daemon hang ]");
    assert!(stray.env_clear().status().unwrap().success());
}

#[test]
#[ignore]
fn slow() {
    // Otherwise a `guard_suite!()` here would hide the leak from blame.
    assert_eq!(env::var("NOSTRAY_GUARDS").unwrap(), "tests");
    leak("slow");
}

fn leak_if_second() {
    static ONE_RAN: AtomicBool = AtomicBool::new(false);
    if ONE_RAN.swap(true, Ordering::SeqCst) {
        leak("pair");
    }
}

#[test]
fn pair_one() {
    leak_if_second();
}

#[test]
fn pair_two() {
    leak_if_second();
}

#[cfg(feature = "extra")]
#[test]
fn gated() {
    leak("gated");
}

#[cfg(feature = "extra")]
#[test]
fn hangs() {
    stray("detach [ hang ] ready hang").status().unwrap();
}
