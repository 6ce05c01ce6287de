// Package stray starts processes for the project to leak. Each is a copy of the test binary that
// greets callers on a loopback port, is recorded in $STRAYS, and ends itself in the end.
package stray

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const lifetime = 2 * time.Minute

func init() {
	if len(os.Args) < 3 {
		return
	}
	switch os.Args[1] {
	case "detach":
		child := exec.Command(self(), "serve", os.Args[2])
		child.Stdout = os.Stdout
		must(child.Start())
		os.Exit(0)
	case "serve":
		serve(os.Args[2], os.Args[3:])
	}
}

func serve(name string, redis []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	// Redis cannot end itself, so this process does that for it.
	var server net.Conn
	if len(redis) > 0 {
		server, err = net.Dial("tcp", redis[0])
		must(err)
	}
	time.AfterFunc(lifetime, func() {
		if server != nil {
			fmt.Fprint(server, "SHUTDOWN NOSAVE\r\n")
		}
		os.Exit(0)
	})
	fmt.Println(os.Getpid(), listener.Addr())
	for {
		caller, err := listener.Accept()
		must(err)
		bufio.NewReader(caller).ReadString('\n')
		fmt.Fprintf(caller, "%s\r\n", name)
		caller.Close()
	}
}

// Start inherits the environment if env is nil.
func Start(name string, env []string) *exec.Cmd {
	return launch(env, "serve", name)
}

// StartDaemon leaves a process whose parent is gone and, where the system lets it be traced,
// whose environment is empty.
func StartDaemon(name string) {
	var env []string
	if runtime.GOOS == "linux" {
		env = []string{}
	}
	must(launch(env, "detach", name).Wait())
}

func launch(env []string, arguments ...string) *exec.Cmd {
	command := exec.Command(self(), arguments...)
	command.Env = env
	stdout, err := command.StdoutPipe()
	must(err)
	must(command.Start())
	ready, err := bufio.NewReader(stdout).ReadString('\n')
	must(err)
	record(arguments[1], ready)
	return command
}

// StartRedis leaves a real redis-server on loopback.
func StartRedis(name, folder string) {
	log := filepath.Join(folder, "redis.log")
	for attempt := 0; attempt < 5; attempt++ { // another program may take the port first
		placeholder, err := net.Listen("tcp", "127.0.0.1:0")
		must(err)
		placeholder.Close()
		address := placeholder.Addr().String()
		must(os.WriteFile(log, nil, 0o600))
		detach := map[bool]string{true: "yes", false: "no"}[runtime.GOOS == "linux"]
		must(exec.Command("redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", folder,
			"--port", strings.Split(address, ":")[1], "--logfile", log, "--daemonize", detach,
			"--pidfile", filepath.Join(folder, "redis.pid")).Start())
		for deadline := time.Now().Add(lifetime); time.Now().Before(deadline); {
			text, _ := os.ReadFile(log)
			if strings.Contains(string(text), "aborting") {
				break
			}
			if strings.Contains(string(text), "Ready to accept") {
				record(name, strings.Split(string(text), ":")[0]+" "+address)
				launch(nil, "serve", name+"-timer", address)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	panic("redis-server did not start")
}

func Stop(command *exec.Cmd) {
	must(command.Process.Kill())
	command.Wait()
}

// IsRunning reports whether the stray of that name still listens.
func IsRunning(name string) bool {
	entry, err := os.ReadFile(filepath.Join(os.Getenv("STRAYS"), name))
	must(err)
	connection, err := net.Dial("tcp", strings.Fields(string(entry))[1])
	if err == nil {
		connection.Close()
	}
	return err == nil
}

func record(name, pidAndAddress string) {
	must(os.WriteFile(filepath.Join(os.Getenv("STRAYS"), name), []byte(pidAndAddress), 0o600))
}

func self() string {
	path, err := os.Executable()
	must(err)
	return path
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
