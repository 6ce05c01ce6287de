//go:build go1.23 && !windows

package nostray_test

import "testing"

func TestAHungTestShowsItsStack(t *testing.T) {
	p := newProject(t)
	p.goTest([]string{binary(), "run", "--test-timeout=3s", "--"}, "./hanging")
	p.expect("status", p.status, 124)
	p.expectOutput("TestHangs timed out after 3s")
	p.expectOutput("nostray:   project/hanging.waitForTheDatabase(")
}
