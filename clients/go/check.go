package nostray

import (
	"errors"
	"os"
	"reflect"
	"testing"
)

// Check fails t if it leaves a process running, and stops that process. The check happens after the test's
// subtests and later cleanups have finished, so call Check first, but after t.Parallel.
//
// A parallel test answers only for the commands that it starts with [Env].
//
// Check needs a guard, from [Main] or from `nostray run`. Without one it only logs that.
func Check(t testing.TB, opts ...Option) {
	t.Helper()
	chosen := collect(opts)
	if len(chosen.flags) > 0 {
		t.Fatal("nostray: Only, Settle and Zombies hold for a whole package: give them to Main or Wrap")
	}
	if !isGuarded() {
		t.Log("nostray: not checking for leaks: no guard is running")
		return
	}
	concurrent := isParallel(t)
	scope, err := begin(request{Name: testName(t), Concurrent: concurrent, Allow: chosen.allow, Shared: chosen.shared})
	if errors.Is(err, errNeverReached) {
		t.Logf("nostray: not checking for leaks: %v", err)
		return
	}
	if err != nil {
		t.Fatalf("nostray: cannot check this test: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		if !concurrent && isParallel(t) {
			// Other tests ran while this one waited, and its scope took their processes in.
			// Ending it would stop them, so they are left to the end of the run.
			t.Error(errors.Join(errors.New("nostray: call Check after t.Parallel"), scope.abandon()))
			return
		}
		switch verdict, err := scope.end(); {
		case err != nil:
			t.Errorf("nostray: cannot check this test: %v", err)
		case verdict.Failed:
			t.Error(verdict.Report)
		case verdict.Report != "":
			t.Log(verdict.Report)
		}
	})
}

// Share hands a running process and its descendants to the whole run, as suits a helper that one test
// starts and later tests use. No test is blamed for it, and it is a leak only if it outlives the run.
// Without a guard, Share does nothing.
func Share(t testing.TB, pid int) {
	t.Helper()
	if !isGuarded() {
		return
	}
	if _, err := ask(request{Op: "share", Pid: pid}); err != nil && !errors.Is(err, errNeverReached) {
		t.Errorf("nostray: cannot share process %d: %v", pid, err)
	}
}

// Env returns this process's environment with entries that name t and the line of this call, for
// [os/exec.Cmd].Env. It is how a process is traced to one of several parallel tests, and how the
// report of a leak gets its line.
func Env(t testing.TB) []string {
	return withOrigin(append(without(os.Environ(), labelVariable), labelVariable+"="+testName(t)))
}

func testName(t testing.TB) string {
	return scopeName(packagePath() + "." + t.Name())
}

// isParallel reports whether t or a test around it has called Parallel. The testing package
// offers no way to ask, short of t.Setenv, which would forbid a later t.Parallel. If its fields
// ever change, the answer is yes: that can miss a leak, but never blames the wrong test.
func isParallel(t testing.TB) bool {
	for test := reflect.ValueOf(t); test.Kind() == reflect.Pointer; {
		if test.IsNil() {
			return false
		}
		if test.Elem().Kind() != reflect.Struct {
			break
		}
		flag := test.Elem().FieldByName("isParallel")
		if flag.Kind() != reflect.Bool || flag.Bool() {
			break
		}
		test = test.Elem().FieldByName("parent")
	}
	return true
}
