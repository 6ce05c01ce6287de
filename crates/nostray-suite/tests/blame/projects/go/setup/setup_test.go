package setup

import (
	"testing"

	"leaky/stray"
)

func TestMain(m *testing.M) {
	stray.Run("spawn [ tag=main hang ]")
	m.Run()
}

func TestInnocent(t *testing.T) {}

func TestAlsoLeaks(t *testing.T) { stray.Run("spawn [ tag=also hang ]") }
