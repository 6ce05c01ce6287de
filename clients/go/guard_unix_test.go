//go:build !windows

package nostray_test

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"nostray"
)

// isRunning counts a zombie too, since a stop must leave none.
func isRunning(pid int) bool { return syscall.Kill(pid, 0) == nil }

// A deadline is a context that expires when the test says so, which is once the tree is complete.
type deadline struct{ context.Context }

func (d deadline) Err() error {
	if d.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTheCasesOfEveryLibrary(t *testing.T) {
	var cases []struct {
		Name string
		Argv []string
	}
	expectError(t, json.Unmarshal(must(os.ReadFile("../cases/cases.json")), &cases), nil)
	// The python3 on PATH may be a slow script that picks a version.
	python := must(exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output())
	words := strings.NewReplacer("{python}", string(python), "{fixture}", must(filepath.Abs("../cases/fixture.py")))
	t.Setenv("CASE_LEASE", t.TempDir())
	for _, c := range cases {
		var argv []string
		for _, word := range c.Argv {
			argv = append(argv, words.Replace(word))
		}
		for _, end := range []string{"stop", "timeout", "cancellation"} {
			t.Run(c.Name+"/"+end, func(t *testing.T) {
				ctx, cancel := context.WithCancel(bounded(t))
				defer cancel()
				if end == "timeout" {
					ctx = deadline{ctx}
				}
				cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
				// Wait now also waits for every holder of this pipe.
				cmd.Stderr = io.Discard
				tree := guard(t, cmd, quick)
				processes := start(cmd)
				expect(t, "processes and ports before", len(processes.survivors()), len(processes.Pids)+1)
				if end == "stop" {
					must(tree.Stop(ctx))
				} else {
					cancel()
					expect(t, "Wait fails", cmd.Wait() != nil, true)
				}
				processes.expectGone(t)
				expect(t, "verdict", must(tree.Wait(bounded(t))).Verdict, bestVerdict())
			})
		}
		t.Run(c.Name+"/exit", func(t *testing.T) {
			cmd := exec.Command(argv[0], append(argv[1:], "--exit")...)
			guard(t, cmd, nostray.Settle(0), quick)
			parse(must(cmd.CombinedOutput())).expectGone(t)
		})
		t.Run(c.Name+"/SIGKILL of the host", func(t *testing.T) { killHost(t, argv) })
	}
}

func TestGuardKeepsTheNameAndDescriptorsOfTheCommand(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin")
	describe := func() *exec.Cmd {
		cmd := exec.Command("sh", "-c", `echo $0; for n in 3 4 5 6 7 8 9; do (: <&$n) 2>/dev/null && echo $n; done; exit 0`)
		cmd.ExtraFiles = []*os.File{os.Stdin}
		return cmd
	}
	cmd := describe()
	guard(t, cmd)
	expect(t, "output", string(must(cmd.Output())), string(must(describe().Output())))
}

func TestGuardRunsTheSameProgramWhateverTheCommandsPath(t *testing.T) {
	cmd := exec.Command("true")
	cmd.Env = []string{"PATH=/nowhere"}
	guard(t, cmd)
	expectError(t, cmd.Run(), nil)
}

func TestGuardReportsAProgramThatFailsInExec(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	expectError(t, os.WriteFile(script, []byte("#!/no/such/interpreter\n"), 0o700), nil)
	cmd := exec.Command(script)
	tree := guard(t, cmd)
	cmd.Run()
	_, err := tree.Pid(bounded(t))
	expectError(t, err, fs.ErrNotExist)
}

func TestGuardSendsTheChosenSignals(t *testing.T) {
	for name, end := range map[string]func(*nostray.Tree){
		"Signal": func(tree *nostray.Tree) { tree.Signal(bounded(t), syscall.SIGUSR1) },
		"Stop":   func(tree *nostray.Tree) { tree.Stop(bounded(t), nostray.StopSignal(syscall.SIGUSR1)) },
	} {
		cmd := exec.Command("sleep", "60")
		tree := guard(t, cmd)
		expectError(t, cmd.Start(), nil)
		end(tree)
		expect(t, name, must(tree.Exited(bounded(t))), nostray.Status{Code: -1, Signal: syscall.SIGUSR1})
		cmd.Wait()
		expect(t, "what Wait saw", cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGUSR1)
	}
}

func TestGuardTakesTheOptionsOfAStop(t *testing.T) {
	cmd := exec.Command("sleep", "60")
	tree := guard(t, cmd, nostray.StopSignal(syscall.SIGUSR2), nostray.EOFWait(time.Millisecond), nostray.ConfirmWithin(patience))
	expectError(t, cmd.Start(), nil)
	expect(t, "signal", must(tree.Stop(bounded(t))).Status.Signal, syscall.SIGUSR2)
}

func TestDescendantsShowsAZombie(t *testing.T) {
	cmd := exec.Command("true")
	expectError(t, cmd.Start(), nil)
	defer cmd.Wait()
	eventually(t, "the child was listed as a zombie", func() bool {
		below, _ := nostray.Descendants(os.Getpid())
		at := slices.IndexFunc(below, hasPid(cmd.Process.Pid))
		return at >= 0 && below[at].Zombie && below[at].Command == "true"
	})
}
