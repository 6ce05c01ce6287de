package nostray_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func shopFailures() []string {
	return []string{
		"shop", "shop.TestLeak", "shop.TestDaemon", "shop.TestOrdinaryFailure",
		"shop.TestGoodSuite", "shop.TestGoodSuite/leaks", "shop.TestLeakySuite",
	}
}

func TestMainStartsItsOwnGuard(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "./shop")
	p.expectFailed(shopFailures()...)
	p.expectLog("shop.TestLeak", strconv.Itoa(p.pid("plain-leak")))
	p.expectOutput("its own failure")
}

func TestPackagesAndTestsInParallelUnderOneGuard(t *testing.T) {
	p := newProject(t)
	p.goTest(p.guard(), "-p=3", "./shop", "./parallel", "./leakymain")
	p.expectFailed(append(shopFailures(), "leakymain",
		"parallel", "parallel.TestLeak", "parallel.TestGroup", "parallel.TestGroup/serial")...)
	p.expect("blame", p.blame(), map[string]string{
		"plain-leak":    "shop.TestLeak",
		"daemon":        "shop.TestDaemon",
		"subtest-leak":  "shop.TestGoodSuite/leaks",
		"suite-leak":    "shop.TestLeakySuite",
		"parallel-leak": "parallel.TestLeak",
		"group-leak":    "parallel.TestGroup/serial",
		"unlabelled":    "parallel",
		"package-leak":  "leakymain",
	})
}

func TestALeakOutsideAnyTestFailsThePackage(t *testing.T) {
	p := newProject(t)
	// `go test` shows the binary's status only when it is given no package.
	p.folder = "leakymain"
	// A guard that Main had started would fail the package by itself.
	p.goTest(p.guard())
	p.expectFailed("leakymain")
	p.expectLog("leakymain", strconv.Itoa(p.pid("package-leak")))
	p.expectLog("leakymain", "exit status 123")
}

func TestAnAllowanceReachesTheChecksInsideIt(t *testing.T) {
	p := newProject(t)
	p.goTest(p.guard(), "./allowing")
	p.expectFailed("allowing", "allowing.TestAllowsMore", "allowing.TestAllowsMore/sibling")
	p.expect("blame", p.blame(), map[string]string{"extra-of-a-sibling": "allowing.TestAllowsMore/sibling"})
}

func TestWarnReportsAndPasses(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "NOSTRAY_ON_LEAK=warn")
	p.goTest(nil, "-run=^TestLeak$", "./shop")
	p.expectFailed()
	p.expectLog("shop.TestLeak", strconv.Itoa(p.pid("plain-leak")))
}

func TestRedis(t *testing.T) {
	if _, err := exec.LookPath("redis-server"); err != nil {
		if os.Getenv("CI") == "true" && runtime.GOOS != "windows" {
			t.Fatal(err)
		}
		t.Skip("needs redis-server")
	}
	p := newProject(t)
	p.goTest(p.guard(), "./servers")
	p.expectFailed("servers", "servers.TestRedis")
	p.expect("blame", p.blame()["redis"], "servers.TestRedis")
}

func TestExecGuardsAPackageWithoutMain(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "-exec", "'"+binary()+"' run --", "-run=WithoutMain", "./nomain")
	p.expectFailed("nomain", "nomain.TestLeakWithoutMain")
}

func TestAKilledRunnerStillNamesTheTest(t *testing.T) {
	p := newProject(t)
	p.goTest(p.guard(), "-run=Kills", "./nomain")
	p.expect("still running", p.running(), []string(nil))
	p.expect("blame", p.blame(), map[string]string{"orphan": "nomain.TestKillsItsRunner"})
}

func TestCheckBeforeParallelIsRefusedAndHarmsNobody(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "./misuse")
	p.expectFailed("misuse", "misuse.TestCheckBeforeParallel")
	p.expectOutput("call Check after t.Parallel")
	p.expectOutput("the bystander runs: true")
}

func TestHelperProcessesAreLeftAlone(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "./helper")
	p.expectFailed()
	p.expect("strays started", p.names(), []string{"bare", "inherited"})
}

func TestTheCommandIsFoundOnPath(t *testing.T) {
	p := newProject(t)
	path := filepath.Dir(binary()) + string(os.PathListSeparator) + os.Getenv("PATH")
	p.env = append(p.env, "NOSTRAY_BIN= \r", "NOSTRAY_SOCKET=\r", "PATH="+path)
	p.goTest(nil, "./leakymain")
	p.expectFailed("leakymain")
}

func TestWithoutTheCommandTestsRunWithAWarning(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "NOSTRAY_BIN=", "PATH="+t.TempDir())
	p.goTest(nil, "./leakymain")
	p.expect("status", p.status, 0)
	p.expect("still running", p.running(), []string{"package-leak"})
	p.expectLog("leakymain", "nostray: not checking for leaks")
}

func TestARunThatGetsNoGuardRestartsOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell script")
	}
	p := newProject(t)
	// A script that this process wrote could be busy: a parallel test's fork may hold it open.
	unguarded, err := filepath.Abs(filepath.Join("testdata", "unguarded"))
	if err != nil {
		t.Fatal(err)
	}
	p.env = append(p.env, "NOSTRAY_BIN="+unguarded)
	p.goTest(nil, "-run=Tidy", "./shop")
	p.expectFailed()
	p.expectLog("shop.TestTidy", "no guard is running")
}

func TestAWrongNostrayBinFails(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "NOSTRAY_BIN=no/such")
	p.goTest(nil, "./leakymain")
	p.expectFailed("leakymain")
	p.expectOutput("cannot run no/such")
}

func TestAnAddressLeftOverFromAnotherRunIsReplacedByANewGuard(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "NOSTRAY_SOCKET="+filepath.Join(t.TempDir(), "gone"))
	p.goTest(nil, "-run=^TestLeak$", "./shop")
	p.expectFailed("shop", "shop.TestLeak")
}

func TestASharedHelperOutlivesItsTest(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "./sharing")
	p.expectFailed()
	p.expect("strays started", p.names(), []string{"by-package", "by-pid", "by-text"})
}

func TestASharedHelperThatIsNeverStoppedFailsOnlyThePackage(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "-run=Starts", "./sharing")
	p.expectFailed("sharing")
}

func TestALeakShowsTheLineThatAskedForItsEnvironment(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "-run=Marked", "./wrapped")
	p.expectFailed("wrapped", "wrapped.TestLeaksAMarkedProcess")
	p.expectLog("wrapped.TestLeaksAMarkedProcess", "wrapped_test.go:24")
	p.expect("set-ups of the other wrapper", strings.Count(p.output, "the other wrapper sets up"), 1)
	p.expectOutput("the other wrapper saw 1")
}

func TestAForgottenTreeIsALeakWithTheLineOfItsGuard(t *testing.T) {
	p := newProject(t)
	p.goTest(nil, "./guarding")
	p.expectFailed("guarding", "guarding.TestForgetsItsTree")
	p.expectLog("guarding.TestForgetsItsTree", "guarding_test.go:18")
}

func TestOnlyAndSettleHoldUnderAnotherGuardToo(t *testing.T) {
	p := newProject(t)
	p.goTest(p.guard(), "-run=Unmarked|Slow", "./wrapped")
	p.expectFailed()
	p.expect("status", p.status, 0)
}

func TestZombiesFailsThePackage(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no zombies")
	}
	p := newProject(t)
	p.goTest(nil, "-run=NeverWaits", "./wrapped")
	p.expectFailed("wrapped")
	p.expectOutput("zombie")
}

func TestAnAddressLeftOverFromAnotherRunOnlyWarnsWithoutTheCommand(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "NOSTRAY_SOCKET="+filepath.Join(t.TempDir(), "gone"), "NOSTRAY_BIN=", "PATH="+t.TempDir())
	p.goTest(nil, "-run=Tidy", "./shop")
	p.expectFailed()
	p.expectOutput("cannot reach the keeper")
}
