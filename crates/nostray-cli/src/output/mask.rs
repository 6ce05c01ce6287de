//! Decides whether secrets are masked on a stream. The engine does the masking.

pub use nostray_engine::text::mask::{
    mask_process, masked, masked_as_at_first, masked_description, masked_name, masked_text,
};

use crate::output::console::{Stream, is_local_terminal};

/// A command line as it may be shown on this stream.
pub fn for_stream(stream: Stream, argv: &[String]) -> Vec<String> {
    match is_local_terminal(stream) {
        true => argv.to_vec(),
        false => masked(argv),
    }
}
