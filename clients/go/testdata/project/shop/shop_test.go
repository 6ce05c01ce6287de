package shop

import (
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) {
	nostray.Main(nostray.RunFunc(func() int {
		defer stray.Stop(stray.Start("database", nil))
		return m.Run()
	}))
}

func TestTidy(t *testing.T) {
	nostray.Check(t)
	server := stray.Start("tidy", nil)
	t.Cleanup(func() { stray.Stop(server) })
}

func TestLeak(t *testing.T) {
	nostray.Check(t)
	stray.Start("plain-leak", nil)
}

func TestDaemon(t *testing.T) {
	nostray.Check(t)
	stray.StartDaemon("daemon")
}

func TestAllowed(t *testing.T) {
	nostray.Check(t, nostray.Allow("serve expected"))
	stray.Start("expected", nil)
}

func TestOrdinaryFailure(t *testing.T) {
	nostray.Check(t)
	t.Fatal("its own failure")
}

func TestGoodSuite(t *testing.T) {
	nostray.Check(t)
	defer stray.Stop(stray.Start("suite-wide", nil))
	t.Run("leaks", func(t *testing.T) {
		nostray.Check(t)
		stray.Start("subtest-leak", nil)
	})
	t.Run("tidy", func(t *testing.T) {
		nostray.Check(t)
		if !stray.IsRunning("suite-wide") {
			t.Error("the suite's server was stopped with a subtest")
		}
	})
}

func TestLeakySuite(t *testing.T) {
	nostray.Check(t)
	stray.Start("suite-leak", nil)
	t.Run("innocent", func(t *testing.T) { nostray.Check(t) })
}

func TestOnlyLeaksWereStopped(t *testing.T) {
	if stray.IsRunning("plain-leak") || stray.IsRunning("expected") || !stray.IsRunning("database") {
		t.Fail()
	}
}
