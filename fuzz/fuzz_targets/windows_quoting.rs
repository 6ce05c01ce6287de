#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| nostray::properties::windows_quoting(bytes));
