package misuse

import (
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) { nostray.Main(m) }

var stopBystander = func() {}

func TestCheckBeforeParallel(t *testing.T) {
	t.Cleanup(func() {
		t.Log("the bystander runs:", stray.IsRunning("bystander"))
		stopBystander()
	})
	nostray.Check(t)
	t.Parallel()
}

func TestBystander(t *testing.T) {
	bystander := stray.Start("bystander", nil)
	stopBystander = func() { stray.Stop(bystander) }
}
