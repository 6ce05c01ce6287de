package nostray

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// The exit statuses of the nostray command.
const (
	exitLeaked     = 123
	exitOwnFailure = 125
)

// stageVariable tells a copy of this test binary whether the copy that started it was restarting under a
// guard, or was already running tests.
const stageVariable = "NOSTRAY_GO_STAGE"

// A Runner runs a package's tests and returns the exit status, as [testing.M] does.
type Runner interface {
	Run() int
}

// RunFunc makes a [Runner] of a function, for a TestMain that has set-up and teardown of its own.
type RunFunc func() int

// Run calls f.
func (f RunFunc) Run() int { return f() }

// Main runs the tests and exits: with their status if they failed, else with 123 if the package
// left a process running.
//
// Without a guard, Main starts the test binary again under `nostray run`, so call it first in
// TestMain. It does that too for [Only], [Settle] and [Zombies], which a running guard cannot take.
// It takes the command from NOSTRAY_BIN, the companion module, or PATH. If there is none, the tests
// run unguarded, with a warning.
func Main(m Runner, opts ...Option) {
	os.Exit(Wrap(m, opts...).Run())
}

// Wrap is [Main] for a TestMain that has another wrapper. The result's Run runs the tests, and
// returns the status that Main would exit with:
//
//	func TestMain(m *testing.M) { goleak.VerifyTestMain(nostray.Wrap(m)) }
//
// The test binary is started again by Wrap itself and not by Run, so the other wrapper's set-up
// happens once.
func Wrap(m Runner, opts ...Option) Runner {
	chosen := collect(opts)
	self, err := os.Executable()
	if err != nil {
		return RunFunc(func() int { return runUnguarded(m, err) })
	}
	restarted, running := "restarted "+self, "running "+self
	stage := os.Getenv(stageVariable)
	if stage == running {
		// A test started its own binary as a helper. That test is responsible for what the helper leaves.
		return m
	}
	// Where no guard can be set up, `nostray run` still runs its command, and that must not loop.
	if stage != restarted && needsOwnGuard(chosen) {
		binary, err := chosen.binary.find()
		if err == nil {
			os.Setenv(stageVariable, restarted)
			command := append(append(chosen.flags, "--", self), os.Args[1:]...)
			err = fmt.Errorf("cannot run %s: %w", binary, execGuard(binary, command))
		}
		switch {
		case !errors.Is(err, ErrNoBinary):
			fmt.Fprintf(os.Stderr, "nostray: %v\n", err)
			return RunFunc(func() int { return exitOwnFailure })
		case !isGuarded():
			os.Setenv(stageVariable, running)
			return RunFunc(func() int { return runUnguarded(m, err) })
		case len(chosen.flags) > 0:
			fmt.Fprintf(os.Stderr, "nostray: ignoring Only, Settle and Zombies: %v\n", err)
		}
	}
	os.Setenv(stageVariable, running)
	if !isGuarded() {
		return m
	}
	return RunFunc(func() int { return runInScope(m, chosen) })
}

func needsOwnGuard(opts options) bool {
	if isGuarded() && isGuardReachable() {
		return len(opts.flags) > 0
	}
	return isRunByGoTest()
}

// isGuardReachable tries an empty scope, because the guard in NOSTRAY_SOCKET may have ended, may be
// outside this sandbox, or may not count this process as one of its own.
func isGuardReachable() bool {
	scope, err := begin(request{Name: packagePath(), Kind: "fixture", Concurrent: true})
	if err == nil {
		_, err = scope.end()
	}
	return err == nil
}

// isRunByGoTest tells the real run from a helper that a test started with an empty environment:
// only the go command passes this flag.
func isRunByGoTest() bool {
	return slices.Contains(os.Args[1:], "-test.paniconexit0")
}

func runUnguarded(m Runner, cause error) int {
	fmt.Fprintf(os.Stderr, "nostray: not checking for leaks: %v\n", cause)
	return m.Run()
}

func runInScope(m Runner, opts options) int {
	scope, err := begin(request{Name: packagePath(), Kind: "fixture", Allow: opts.allow, Shared: opts.shared})
	if err != nil {
		return runUnguarded(m, err)
	}
	status := m.Run()
	verdict, err := scope.end()
	failure := 0
	switch {
	case err != nil:
		fmt.Fprintf(os.Stderr, "nostray: cannot check %s: %v\n", scope.name, err)
		failure = exitOwnFailure
	case verdict.Failed:
		failure = exitLeaked
	}
	if verdict.Report != "" {
		fmt.Fprintln(os.Stderr, verdict.Report)
	}
	if status != 0 {
		return status
	}
	return failure
}
