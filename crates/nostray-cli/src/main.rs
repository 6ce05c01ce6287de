fn main() {
    nostray_cli::main()
}
