package api

import (
	"os"
	"testing"

	"leaky/stray"
)

func TestTidy(t *testing.T) { stray.Run("run [ exit=0 ]") }

func TestFails(t *testing.T) { t.Fatal("an ordinary failure") }

// It reaches its leak only in the directory that go gives it.
func TestPlain(t *testing.T) {
	if _, err := os.Stat("api_test.go"); err != nil {
		t.Fatal(err)
	}
	stray.Run("spawn [ tag=plain hang ]")
}

// An unanchored pattern for this test would also run the one above.
func TestPla(t *testing.T) {}

func TestDaemon(t *testing.T) { stray.Run("detach [ tag=daemon hang ]") }

var prepared bool

func TestFirst(t *testing.T) { prepared = true }

func TestSecond(t *testing.T) {
	if prepared {
		stray.Run("spawn [ tag=pair hang ]")
	}
}
