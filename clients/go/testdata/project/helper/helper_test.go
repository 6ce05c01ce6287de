package helper

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) { nostray.Main(m) }

func TestHelperProcess(t *testing.T) {
	if os.Getenv("IS_HELPER") != "" {
		stray.Start(os.Getenv("IS_HELPER"), nil)
	}
}

// Main runs in the helper too, and must neither print nor stop what the helper leaves.
func TestStartsHelpers(t *testing.T) {
	nostray.Check(t, nostray.Allow(""))
	// With the command in reach, so that the helper could start a guard.
	bare := []string{"STRAYS=" + os.Getenv("STRAYS"), "NOSTRAY_BIN=" + os.Getenv("NOSTRAY_BIN")}
	for name, env := range map[string][]string{"inherited": os.Environ(), "bare": bare} {
		helper := exec.Command(os.Args[0], "-test.run=^TestHelperProcess$")
		helper.Env = append(env, "IS_HELPER="+name)
		if output, err := helper.CombinedOutput(); err != nil || !strings.HasPrefix(string(output), "PASS") {
			t.Errorf("%s: %v: %s", name, err, output)
		}
		if !stray.IsRunning(name) {
			t.Errorf("%s: the helper's child was stopped", name)
		}
	}
}
