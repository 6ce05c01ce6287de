// This package turns on no feature, so it shows that no released item has come to need one.
#[allow(dead_code)]
#[path = "../../../released/api/library.rs"]
mod released;

#[test]
fn stops() {
    assert_eq!(consumer::reclaim().unwrap(), "Confirmed, 1 leaked");
}
