package nostray_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A project runs the real `go test` on testdata/project.
type project struct {
	t      *testing.T
	strays string
	report string
	env    []string
	folder string // inside the project, to run in
	// Of the last run:
	status int
	output string
	failed []string          // "package.Test", or "package"
	logs   map[string]string // by the same names
}

func newProject(t *testing.T) *project {
	t.Parallel()
	p := &project{t: t, strays: t.TempDir(), report: filepath.Join(t.TempDir(), "report.json")}
	p.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "NOSTRAY_") || strings.HasPrefix(entry, "GITHUB_ACTIONS=")
	})
	p.env = append(p.env, "NOSTRAY_BIN="+binary(), "NOSTRAY_SETTLE=50ms", "STRAYS="+p.strays)
	t.Cleanup(func() {
		for _, name := range p.running() {
			if process, err := os.FindProcess(p.pid(name)); err == nil {
				process.Kill()
			}
		}
	})
	return p
}

func binary() string { return os.Getenv("NOSTRAY_BIN") }

func (p *project) guard() []string {
	return []string{binary(), "run", "--json", p.report, "--"}
}

func (p *project) goTest(prefix []string, arguments ...string) {
	goTest := []string{"go", "test", "-json", "-count=1", "-vet=off", "-parallel=4", "-timeout=100s"}
	argv := append(append(prefix, goTest...), arguments...)
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env = filepath.Join("testdata", "project", p.folder), p.env
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		p.t.Fatal(err)
	}
	p.status, p.output, p.failed = command.ProcessState.ExitCode(), "", nil
	p.logs = map[string]string{}
	for _, line := range strings.Split(string(output), "\n") {
		var event struct{ Action, Package, Test, Output string }
		if json.Unmarshal([]byte(line), &event) != nil {
			event.Output = line + "\n"
		}
		p.output += event.Output
		name := strings.TrimSuffix(strings.TrimPrefix(event.Package, "project/")+"."+event.Test, ".")
		p.logs[name] += event.Output
		if event.Action == "fail" {
			p.failed = append(p.failed, name)
		}
	}
	slices.Sort(p.failed)
}

func (p *project) expect(what string, got, want any) {
	p.t.Helper()
	if !reflect.DeepEqual(got, want) {
		p.t.Fatalf("%s:\n got %v\nwant %v\n\n%s", what, got, want, p.output)
	}
}

// expectFailed also expects that nothing is left.
func (p *project) expectFailed(names ...string) {
	p.t.Helper()
	p.expect("still running", p.running(), []string(nil))
	slices.Sort(names)
	p.expect("failed", p.failed, names)
}

func (p *project) expectOutput(text string) {
	p.t.Helper()
	p.expect("the output contains "+text, strings.Contains(p.output, text), true)
}

// expectLog looks at one test or package only, since the guard's last report names every leak too.
func (p *project) expectLog(name, text string) {
	p.t.Helper()
	p.expect("the log of "+name+" contains "+text, strings.Contains(p.logs[name], text), true)
}

// blame maps each leaked stray to the scope that the keeper's own report gives it.
func (p *project) blame() map[string]string {
	var report struct {
		Processes []struct {
			Pid           int
			Test, Verdict string
		}
	}
	text, _ := os.ReadFile(p.report)
	if err := json.Unmarshal(text, &report); err != nil {
		p.t.Fatal(err)
	}
	blame := map[string]string{}
	for _, process := range report.Processes {
		name := strconv.Itoa(process.Pid)
		for _, stray := range p.names() {
			if p.pid(stray) == process.Pid {
				name = stray
			}
		}
		if process.Verdict == "leak" {
			// Older versions of Go tell a test binary only the last part of its package's path.
			blame[name] = strings.TrimPrefix(process.Test, "project/")
		}
	}
	return blame
}

func (p *project) names() (names []string) {
	entries, _ := os.ReadDir(p.strays)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (p *project) record(name string) (pid int, address string) {
	text, _ := os.ReadFile(filepath.Join(p.strays, name))
	if _, err := fmt.Sscan(string(text), &pid, &address); err != nil {
		p.t.Fatalf("no record of %s: %v\n%s", name, err, p.output)
	}
	return pid, address
}

func (p *project) pid(name string) int {
	pid, _ := p.record(name)
	return pid
}

// running calls each stray. Only its own greeting counts, since ports are reused.
func (p *project) running() (names []string) {
	for _, name := range p.names() {
		_, address := p.record(name)
		connection, err := net.Dial("tcp", address)
		if err != nil {
			continue
		}
		connection.SetDeadline(time.Now().Add(30 * time.Second))
		fmt.Fprint(connection, "PING\r\n")
		greeting, _ := bufio.NewReader(connection).ReadString('\n')
		connection.Close()
		if greeting == name+"\r\n" || name == "redis" && greeting == "+PONG\r\n" {
			names = append(names, name)
		}
	}
	return names
}
