package nomain

import (
	"os"
	"testing"

	"nostray"
	"project/stray"
)

func TestKillsItsRunner(t *testing.T) {
	nostray.Check(t)
	stray.Start("orphan", nil)
	self, _ := os.FindProcess(os.Getpid())
	self.Kill()
	select {}
}

func TestLeakWithoutMain(t *testing.T) {
	nostray.Check(t)
	stray.Start("no-main", nil)
}
