package nostray_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"nostray"
)

// patience bounds every wait of a test. It is well below a fixture's lifetime.
const patience = 30 * time.Second

// init turns a copy of the test binary into a fixture that works on every system.
func init() {
	if len(os.Args) < 3 || os.Args[1] != "fixture" {
		return
	}
	time.AfterFunc(2*patience, func() { os.Exit(99) })
	switch mode, rest := os.Args[2], os.Args[3:]; mode {
	case "exit":
		os.Exit(must(strconv.Atoi(rest[0])))
	case "echo":
		fmt.Fprint(os.Stderr, rest, os.Getenv("GREETING"), " in ", must(os.Getwd()))
		must(io.Copy(os.Stdout, os.Stdin))
		os.Exit(0)
	case "listen":
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		announce(announcement{listener.Addr().(*net.TCPAddr).Port, []int{os.Getpid()}})
		for {
			must(listener.Accept()).Close()
		}
	case "http":
		serveHTTP()
	case "parent", "abandon":
		child := fixture("listen")
		child.Stderr = os.Stderr
		tree := start(child)
		announce(announcement{tree.Port, append([]int{os.Getpid()}, tree.Pids...)})
		if mode == "abandon" {
			os.Exit(0)
		}
	case "host":
		cmd := exec.Command(rest[0], rest[1:]...)
		must(nostray.Guard(cmd))
		announce(start(cmd))
	}
	select {}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(arguments ...string) *exec.Cmd {
	return exec.Command(must(os.Executable()), append([]string{"fixture"}, arguments...)...)
}

// An announcement is the line that a fixture prints once its tree is complete, as in clients/cases.
type announcement struct {
	Port int
	Pids []int
}

func announce(tree announcement) { fmt.Printf("%s\n", must(json.Marshal(tree))) }

func parse(line []byte) (tree announcement) {
	if err := json.Unmarshal(line, &tree); err != nil {
		panic(fmt.Sprintf("%q is no announcement: %v", line, err))
	}
	return tree
}

// start returns once the command has announced its tree.
func start(cmd *exec.Cmd) announcement {
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	return parse(must(output.ReadBytes('\n')))
}

// survivors probes the pids and the port without nostray.
func (tree announcement) survivors() (found []string) {
	for _, pid := range tree.Pids {
		if isRunning(pid) {
			found = append(found, fmt.Sprint("pid ", pid))
		}
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", tree.Port))
	if err != nil {
		return append(found, err.Error())
	}
	listener.Close()
	return found
}

func (tree announcement) expectGone(t *testing.T) {
	t.Helper()
	if found := tree.survivors(); found != nil {
		t.Fatalf("still there: %v", found)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// guard also stops the tree when the test ends.
func guard(t *testing.T, cmd *exec.Cmd, options ...nostray.GuardOption) *nostray.Tree {
	t.Helper()
	tree, err := nostray.Guard(cmd, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		tree.Stop(bounded(t), nostray.StopSignal(os.Kill))
		cmd.Wait()
	})
	return tree
}

// eventually is for an end that nobody announces.
func eventually(t *testing.T, what string, isTrue func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !isTrue(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func killHost(t *testing.T, argv []string) {
	host := fixture(append([]string{"host"}, argv...)...)
	processes := start(host)
	expect(t, "processes and ports before the kill", len(processes.survivors()), len(processes.Pids)+1)
	host.Process.Kill()
	host.Wait()
	eventually(t, "the tree ended", func() bool { return processes.survivors() == nil })
}
