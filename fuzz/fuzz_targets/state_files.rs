#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| nostray_cli::state_file(bytes));
