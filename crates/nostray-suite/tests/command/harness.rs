//! The helpers that other tests rely on can fail.

use nostray_suite::says;

#[test]
fn part_of_a_word_or_of_a_number_is_not_said() {
    let output = "nostray: 11 leaks\n  pid 1425: server";
    for text in ["stray", "1 leak", "42", "serve"] {
        assert!(!says(output, text), "{text}");
    }
    assert!(says(output, "nostray: 11 leaks\n") && says(output, "1425"));
}

#[test]
#[should_panic(expected = "every message says")]
fn prefix_alone_is_refused() {
    says("nostray: 1 leak", "nostray:");
}
