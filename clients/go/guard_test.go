package nostray_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"nostray"
)

var quick = nostray.Grace(100 * time.Millisecond)

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func bestVerdict() nostray.Verdict {
	if runtime.GOOS == "darwin" {
		return nostray.Observed
	}
	return nostray.Confirmed
}

func TestGuardKeepsStreamsArgumentsEnvironmentAndFolder(t *testing.T) {
	cmd := fixture("echo", "--grace", "two words", "")
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader("input"), &complaint
	cmd.Dir, cmd.Env = must(filepath.EvalSymlinks(os.TempDir())), append(os.Environ(), "GREETING=hello")
	guard(t, cmd)
	expect(t, "output", string(must(cmd.Output())), "input")
	expect(t, "standard error", complaint.String(), "[--grace two words ]hello in "+cmd.Dir)
}

func TestGuardKeepsTheExitStatus(t *testing.T) {
	cmd := fixture("exit", "7")
	tree := guard(t, cmd)
	cmd.Run()
	expect(t, "exit code", cmd.ProcessState.ExitCode(), 7)
	outcome := must(tree.Wait(bounded(t)))
	expect(t, "status", outcome.Status, nostray.Status{Code: 7})
	expect(t, "ended by", outcome.EndedBy, "exit")
	expectError(t, tree.Signal(bounded(t), os.Kill), os.ErrProcessDone)
}

func TestGuardStopsWhatHoldsTheOutputOfAFinishedCommand(t *testing.T) {
	cmd := fixture("abandon")
	tree := guard(t, cmd, nostray.Settle(0), quick)
	processes := parse(must(cmd.CombinedOutput()))
	processes.expectGone(t)
	left := must(tree.Wait(bounded(t))).Processes
	expect(t, "the leftover is listed", slices.ContainsFunc(left, hasPid(processes.Pids[1])), true)
}

func hasPid(pid int) func(nostray.Process) bool {
	return func(process nostray.Process) bool { return process.Pid == pid }
}

func TestGuardListsATreeAndStopsItOnceForEveryCaller(t *testing.T) {
	cmd, ctx := fixture("parent"), bounded(t)
	tree := guard(t, cmd, quick)
	processes := start(cmd)
	expect(t, "pid", must(tree.Pid(ctx)), processes.Pids[0])
	listed := must(tree.Processes(ctx))
	child := listed[slices.IndexFunc(listed, hasPid(processes.Pids[1]))]
	expect(t, "the child's command", strings.HasSuffix(child.Command, "fixture listen"), true)
	if runtime.GOOS == "linux" {
		expect(t, "the child has the port", slices.Equal(child.Ports, []int{processes.Port}), true)
	}

	// This wait stays open in the guard, and must not hold up the stops.
	impatient, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	_, err := tree.Wait(impatient)
	expectError(t, err, context.DeadlineExceeded)

	var callers sync.WaitGroup
	for i := 0; i < 8; i++ {
		callers.Add(1)
		go func() {
			defer callers.Done()
			outcome, err := tree.Stop(ctx)
			if err != nil || outcome.Verdict != bestVerdict() || outcome.EndedBy != "stop" || slices.ContainsFunc(processes.Pids, isRunning) {
				t.Errorf("got %+v and %v", outcome, err)
			}
		}()
	}
	callers.Wait()
	processes.expectGone(t)
	expect(t, "a later stop", must(tree.Stop(ctx)).Verdict, bestVerdict())
	expect(t, "processes left", len(must(tree.Processes(ctx))), 0)
}

func TestGuardStopsATreeStraightAfterItsStart(t *testing.T) {
	cmd := fixture("listen")
	tree := guard(t, cmd, quick)
	expectError(t, cmd.Start(), nil)
	expect(t, "verdict", must(tree.Stop(bounded(t))).Verdict, bestVerdict())
	expect(t, "running", isRunning(must(tree.Pid(bounded(t)))), false)
}

func TestGuardStopsOnCancellationDespiteAShortWaitDelay(t *testing.T) {
	ctx, cancel := context.WithCancel(bounded(t))
	argv := fixture("parent").Args
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.WaitDelay = time.Nanosecond
	guard(t, cmd, quick)
	processes := start(cmd)
	cancel()
	expect(t, "Wait fails", cmd.Wait() != nil, true)
	processes.expectGone(t)
}

func TestGuardHoldsATreeAfterTheCommandsExit(t *testing.T) {
	cmd, ctx := fixture("abandon"), bounded(t)
	tree := guard(t, cmd, nostray.Hold(), nostray.Settle(0), quick)
	processes := start(cmd)
	expect(t, "status", must(tree.Exited(ctx)), nostray.Status{})
	expect(t, "the child is held", slices.ContainsFunc(must(tree.Processes(ctx)), hasPid(processes.Pids[1])), true)
	expect(t, "ended by", must(tree.Stop(ctx)).EndedBy, "stop")
	processes.expectGone(t)
}

func TestGuardGivesALeftoverTheLineOfItsCall(t *testing.T) {
	if _, file, _, _ := runtime.Caller(0); !filepath.IsAbs(file) {
		t.Skip("the tests were built for another system, or with -trimpath")
	}
	cmd := fixture("abandon")
	_, file, line, _ := runtime.Caller(0)
	tree := must(nostray.Guard(cmd, nostray.Settle(0), quick))
	child := parse(must(cmd.Output())).Pids[1]
	left := must(tree.Wait(bounded(t))).Processes
	origin := left[slices.IndexFunc(left, hasPid(child))].Origin
	expect(t, "it has an origin", origin != nil, true)
	expect(t, "origin", *origin, nostray.Origin{File: filepath.FromSlash(file), Line: line + 1})
}

func TestGuardTimesOut(t *testing.T) {
	cmd := fixture("listen")
	tree := guard(t, cmd, nostray.Timeout(time.Nanosecond), quick)
	cmd.Run()
	expect(t, "exit code", cmd.ProcessState.ExitCode(), 124)
	expect(t, "ended by", must(tree.Wait(bounded(t))).EndedBy, "timeout")
}

func TestGuardStopsATreeAtItsLimit(t *testing.T) {
	cmd := fixture("listen")
	tree := guard(t, cmd, nostray.MaxMemory(1024), nostray.MaxProcesses(50), nostray.IdleTimeout(time.Hour), quick)
	cmd.Run()
	expect(t, "exit code", cmd.ProcessState.ExitCode(), 124)
	expect(t, "ended by", must(tree.Wait(bounded(t))).EndedBy, "memory")
}

func TestGuardLetsACommandExitAtTheEndOfItsInput(t *testing.T) {
	cmd := fixture("echo")
	input := must(cmd.StdinPipe())
	tree := guard(t, cmd)
	expectError(t, cmd.Start(), nil)
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := tree.Stop(ended, nostray.EOFWait(patience))
	expectError(t, err, context.Canceled)
	input.Close()
	expectError(t, cmd.Wait(), nil)
}

func TestGuardDetaches(t *testing.T) {
	cmd := fixture("listen")
	tree := guard(t, cmd)
	processes := start(cmd)
	defer must(os.FindProcess(processes.Pids[0])).Kill()
	expectError(t, tree.Detach(bounded(t)), nil)
	_, err := tree.Stop(bounded(t))
	expectError(t, err, nostray.ErrDetached)
	expect(t, "processes and ports left", len(processes.survivors()), 2)
}

func TestGuardEndsTheTreeOfAKilledHost(t *testing.T) {
	killHost(t, fixture("parent").Args)
}

func TestGuardEndsTheTreeWhenItsOwnProcessIsKilled(t *testing.T) {
	cmd := fixture("parent")
	tree := guard(t, cmd, quick)
	processes := start(cmd)
	cmd.Process.Kill()
	if _, err := tree.Wait(bounded(t)); err == nil {
		processes.expectGone(t)
	} else {
		expectError(t, err, nostray.ErrUnconfirmed)
		eventually(t, "the tree ended", func() bool { return processes.survivors() == nil })
	}
}

func TestGuardGivesTheUsualErrorForAMissingProgram(t *testing.T) {
	for name, want := range map[string]error{"no-such-program": exec.ErrNotFound, "./no/such.exe": fs.ErrNotExist} {
		cmd := exec.Command(name)
		_, err := nostray.Guard(cmd)
		expectError(t, err, want)
		expectError(t, cmd.Run(), want)
	}
}

func TestGuardWithoutTheBinaryRunsNothing(t *testing.T) {
	present := nostray.Binary(binary())
	t.Setenv("NOSTRAY_BIN", "")
	t.Setenv("PATH", "")
	cmd := fixture("exit", "0")
	_, err := nostray.Guard(cmd)
	expectError(t, err, nostray.ErrNoBinary)
	expectError(t, cmd.Run(), nostray.ErrNoBinary)

	cmd = fixture("exit", "0")
	guard(t, cmd, present)
	expectError(t, cmd.Run(), nil)
}

func TestGuardReportsAnOptionThatTheBinaryRefuses(t *testing.T) {
	cmd := fixture("exit", "0")
	tree := guard(t, cmd, nostray.Flags("--no-such-option"))
	output, _ := cmd.CombinedOutput()
	expect(t, "the output names it", strings.Contains(string(output), "--no-such-option"), true)
	_, err := tree.Wait(bounded(t))
	expect(t, "the error says so", strings.Contains(err.Error(), "ended before it started the command"), true)
}

func TestGuardRefusesMisuse(t *testing.T) {
	cmd := fixture("exit", "0")
	tree := guard(t, cmd)
	_, err := tree.Stop(bounded(t))
	expectError(t, err, nostray.ErrNotStarted)
	expect(t, "a stopped command starts", cmd.Start() == nil, false)

	cmd = fixture("exit", "0")
	guard(t, cmd)
	_, err = nostray.Guard(cmd)
	expect(t, "a second Guard succeeds", err == nil, false)

	cmd = fixture("exit", "0")
	expectError(t, cmd.Run(), nil)
	_, err = nostray.Guard(cmd)
	expect(t, "Guard succeeds after Start", err == nil, false)
}

func TestDescendantsListsOnlyWhatIsBelow(t *testing.T) {
	cmd := fixture("parent")
	guard(t, cmd)
	processes := start(cmd)
	below := must(nostray.Descendants(processes.Pids[0]))
	expect(t, "count", len(below), 1)
	expect(t, "pid", below[0].Pid, processes.Pids[1])
	expect(t, "command", strings.HasSuffix(below[0].Command, "fixture listen") && !below[0].Zombie, true)
	_, err := nostray.Descendants(1 << 30)
	expect(t, "a missing process is an error", err != nil, true)
}
