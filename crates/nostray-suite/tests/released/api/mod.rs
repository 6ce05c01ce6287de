//! Every released item of the two libraries, with its signature, fields, variants and traits. These
//! files were generated from the release's rustdoc JSON. Nothing in them runs: the check is that
//! they compile.
//!
//! | form | what it requires |
//! |---|---|
//! | `const _: fn(A) -> B = name;` | a function or a tuple variant of exactly this type |
//! | `const _: fn(A) -> B = \|it\| it.name;` | a field of this type, which can be moved out |
//! | `fn call_name(…) { name(…) }` | a generic, `async` or `const` function that still takes all of these arguments |
//! | `fn name_traits() where A: B {}` | a trait implementation |

#![allow(dead_code, clippy::type_complexity)]

mod asynchronous;
mod library;
mod serialization;
mod terminal;
mod test_kit;
