#[test]
fn boots() {
    std::process::Command::new("sleep").arg("600").spawn().unwrap();
}

#[test]
fn tidy() {}
