//! Says when it starts, so that a second run of `main` would show.

fn main() -> std::io::Result<()> {
    println!("main");
    println!("{}", consumer::reclaim()?);
    Ok(())
}
