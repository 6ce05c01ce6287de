//! What programs written against version 0.1.0 rely on. A failure here is a break for those
//! programs, so change the product and not the test.

mod api;
mod command_line;
mod files;

nostray_test::guard_suite!();
