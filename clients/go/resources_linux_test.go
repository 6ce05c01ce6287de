package nostray_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"nostray"
)

// expectNothingLeft compares what this process holds before and after the work.
func expectNothingLeft(t *testing.T, work func()) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Setenv("XDG_RUNTIME_DIR", folder)
	// A finalizer would close a forgotten descriptor, and so hide it.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	descriptors := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	descriptorsBefore, goroutinesBefore := descriptors(), runtime.NumGoroutine()

	work()

	eventually(t, "the goroutines ended", func() bool { return runtime.NumGoroutine() <= goroutinesBefore })
	if now := descriptors(); now > descriptorsBefore {
		t.Errorf("%d descriptors are open, and %d were before", now, descriptorsBefore)
	}
	for _, list := range must(filepath.Glob("/proc/self/task/*/children")) {
		children, _ := os.ReadFile(list)
		expect(t, "children", strings.TrimSpace(string(children)), "")
	}
	expect(t, "files", fmt.Sprint(must(os.ReadDir(folder))), "[]")
}

func TestAThousandTreesInTurnLeaveNothing(t *testing.T) {
	expectNothingLeft(t, func() {
		for i := 0; i < 1000; i++ {
			cmd := exec.Command("true")
			must(nostray.Guard(cmd))
			expectError(t, cmd.Run(), nil)
		}
	})
}

func TestAHundredTreesAtOnceLeaveNothing(t *testing.T) {
	ctx := bounded(t)
	expectNothingLeft(t, func() {
		started, stopped, mayStop := make(chan int), make(chan error), make(chan struct{})
		for i := 0; i < 100; i++ {
			go func() {
				cmd := exec.Command("sleep", "60")
				tree := must(nostray.Guard(cmd))
				cmd.Start()
				started <- must(tree.Pid(ctx))
				<-mayStop
				_, err := tree.Stop(ctx)
				cmd.Wait()
				stopped <- err
			}()
		}
		var pids [100]int
		for i := range pids {
			pids[i] = <-started
		}
		close(mayStop)
		for range pids {
			expectError(t, <-stopped, nil)
		}
		for _, pid := range pids {
			expect(t, "running", isRunning(pid), false)
		}
	})
}

func TestACommandThatNeverStartsLeavesNothing(t *testing.T) {
	ctx := bounded(t)
	expectNothingLeft(t, func() {
		must(nostray.Guard(exec.Command("true"))).Stop(ctx)

		before := runtime.NumGoroutine()
		for i := 0; i < 10; i++ {
			forgotten := exec.Command("true")
			forgotten.Dir = "/no/such/folder"
			must(nostray.Guard(forgotten))
			expect(t, "it starts", forgotten.Start() == nil, false)
		}
		eventually(t, "the forgotten commands were collected", func() bool {
			runtime.GC()
			return runtime.NumGoroutine() <= before
		})
	})
}
