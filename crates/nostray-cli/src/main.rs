//! The entry point of the `nostray` command.

fn main() {
    nostray_cli::main()
}
