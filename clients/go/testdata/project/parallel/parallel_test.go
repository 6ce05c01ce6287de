package parallel

import (
	"sync"
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) { nostray.Main(m) }

// All four tests have started their process before the first of them ends.
var started sync.WaitGroup

// The others outlast the check of TestLeak.
var leakChecked = make(chan struct{})

func init() { started.Add(4) }

func meet() {
	started.Done()
	started.Wait()
}

func TestLeak(t *testing.T) {
	t.Parallel()
	t.Cleanup(func() { close(leakChecked) })
	nostray.Check(t)
	stray.Start("parallel-leak", nostray.Env(t))
	meet()
}

func TestTidy(t *testing.T) {
	t.Parallel()
	nostray.Check(t)
	defer stray.Stop(stray.Start("parallel-tidy", nostray.Env(t)))
	meet()
	<-leakChecked
	if !stray.IsRunning("parallel-tidy") || stray.IsRunning("parallel-leak") {
		t.Fail()
	}
}

func TestGroup(t *testing.T) {
	t.Parallel()
	t.Run("serial", func(t *testing.T) {
		nostray.Check(t)
		stray.Start("group-leak", nostray.Env(t))
		meet()
	})
}

func TestUnchecked(t *testing.T) {
	t.Parallel()
	stray.Start("unlabelled", nil)
	meet()
}
