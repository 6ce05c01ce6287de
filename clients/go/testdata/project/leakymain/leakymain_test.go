package leakymain

import (
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) {
	nostray.Main(nostray.RunFunc(func() int {
		stray.Start("package-leak", nil)
		return m.Run()
	}))
}

func TestInnocent(t *testing.T) { nostray.Check(t) }
