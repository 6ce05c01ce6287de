package servers

import (
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) { nostray.Main(m) }

func TestRedis(t *testing.T) {
	folder := t.TempDir()
	nostray.Check(t)
	stray.StartRedis("redis", folder)
}

func TestItIsGoneAlready(t *testing.T) {
	if stray.IsRunning("redis") {
		t.Fail()
	}
}
