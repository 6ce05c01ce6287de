package nostray

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const (
	errorPipeBusy = syscall.Errno(231)
	pipeBusyLimit = 10 * time.Second
)

func dial(address string) (io.ReadWriteCloser, error) {
	deadline := time.Now().Add(pipeBusyLimit)
	for {
		pipe, err := os.OpenFile(address, os.O_RDWR, 0)
		if err == nil {
			return pipe, nil
		}
		// Busy: another worker took the listening instance, and the keeper is making the next.
		if !errors.Is(err, errorPipeBusy) || time.Now().After(deadline) {
			return nil, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// execGuard runs `nostray run` with arguments and exits with its status, since Windows has no exec.
// It returns only if the guard cannot be started.
func execGuard(binary string, arguments []string) error {
	arguments = append([]string{"run", "--owner", strconv.Itoa(os.Getpid())}, arguments...)
	guard := exec.Command(binary, arguments...)
	guard.Stdin, guard.Stdout, guard.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The console sends Ctrl-C to the real run too, so only wait for it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	err := guard.Run()
	if guard.ProcessState != nil {
		os.Exit(guard.ProcessState.ExitCode())
	}
	return err
}
