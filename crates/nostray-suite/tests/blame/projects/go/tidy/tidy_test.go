package tidy

import (
	"os"
	"testing"

	"leaky/stray"
)

func TestMain(m *testing.M) {
	stray.Run("detach [ name=server await=stop ]")
	m.Run()
	stray.Run("mark=stop outlive=server")
	os.Remove(os.Getenv("TEST_DIR") + "/stop")
}

func TestTidy(t *testing.T) {}
