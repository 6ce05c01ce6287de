//! The `nostray` command, built inside this package so that Cargo tells the tests where it is.

fn main() {
    nostray_cli::main()
}
