#[test]
fn reclaims() {
    assert_eq!(consumer::reclaim().unwrap(), "Confirmed, 1 leaked");
}
