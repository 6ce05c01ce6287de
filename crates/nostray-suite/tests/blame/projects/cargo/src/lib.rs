use std::env;
use std::process::Command;

/// The suite's fixture program, with these steps.
pub fn stray(steps: &str) -> Command {
    let mut stray = Command::new(env::var_os("STRAY").unwrap());
    stray.arg(env::var_os("TEST_DIR").unwrap()).args(steps.split(' '));
    stray
}

/// ```
/// leaky::leak("doctest");
/// ```
pub fn leak(tag: &str) {
    let steps = format!("spawn [ tag={tag} hang ]");
    assert!(stray(&steps).status().unwrap().success());
}

#[cfg(test)]
mod tests {
    #[test]
    fn unit() {
        crate::leak("unit");
    }
}
