package sharing

import (
	"os/exec"
	"testing"

	"nostray"
	"project/stray"
)

var helpers = map[string]*exec.Cmd{}

func TestMain(m *testing.M) { nostray.Main(m, nostray.Shared("serve by-package")) }

func TestStartsTheHelpers(t *testing.T) {
	nostray.Check(t, nostray.Shared("serve by-text"))
	for _, name := range []string{"by-package", "by-text", "by-pid"} {
		helpers[name] = stray.Start(name, nil)
	}
	nostray.Share(t, helpers["by-pid"].Process.Pid)
}

func TestUsesAndStopsThem(t *testing.T) {
	nostray.Check(t)
	for name, helper := range helpers {
		if !stray.IsRunning(name) {
			t.Errorf("%s was stopped", name)
		}
		stray.Stop(helper)
	}
}
