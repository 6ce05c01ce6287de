//go:build named

// Package named has tests whose processes are judged by the test that started them.
package named

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"leaky/stray"
)

// Under that name, this binary passes for a shared daemon.
func init() {
	if os.Args[0] == "sccache" {
		time.Sleep(2 * time.Minute)
		os.Exit(0)
	}
}

func TestCache(t *testing.T) {
	self, _ := os.Executable()
	daemon := exec.Cmd{Path: self, Args: []string{"sccache"}, Env: []string{}}
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
}

func TestOld(t *testing.T) { stray.Run("spawn [ tag=old hang ]") }

func TestNew(t *testing.T) { stray.Run("spawn [ tag=new hang ]") }

func TestWaits(t *testing.T) { stray.Run("ready await=go") }
