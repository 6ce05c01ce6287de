package nostray

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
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
// TestMain. It takes the command from NOSTRAY_BIN, then from PATH. If PATH has none, the tests
// run unguarded, with a warning.
func Main(m Runner, opts ...Option) {
	os.Exit(run(m, collect(opts)))
}

func run(m Runner, opts options) int {
	self, err := os.Executable()
	if err != nil {
		return runUnguarded(m, err)
	}
	restarted, running := "restarted "+self, "running "+self
	stage := os.Getenv(stageVariable)
	if stage == running {
		// A test started its own binary as a helper. That test is responsible for what the helper leaves.
		return m.Run()
	}
	// Where no guard can be set up, `nostray run` still runs its command, and that must not loop.
	if !isGuarded() && stage != restarted && isRunByGoTest() {
		binary := strings.TrimSpace(os.Getenv("NOSTRAY_BIN"))
		if binary == "" {
			if binary, err = exec.LookPath("nostray"); err != nil {
				os.Setenv(stageVariable, running)
				return runUnguarded(m, err)
			}
		}
		os.Setenv(stageVariable, restarted)
		err := execGuard(binary, append([]string{self}, os.Args[1:]...))
		fmt.Fprintf(os.Stderr, "nostray: cannot run %s: %v\n", binary, err)
		return exitOwnFailure
	}
	os.Setenv(stageVariable, running)
	if !isGuarded() {
		return m.Run()
	}
	return runInScope(m, opts)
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
	scope, err := begin(request{Name: packagePath(), Kind: "fixture", Allow: opts.allow})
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
