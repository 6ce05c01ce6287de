//go:build !windows

package nostray

import (
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
)

// dial relies on package net reading a leading @ as Linux's abstract namespace.
func dial(address string) (io.ReadWriteCloser, error) {
	return net.Dial("unix", address)
}

// execGuard replaces this process with a guard around command. It returns only if that fails.
func execGuard(binary string, command []string) error {
	path, err := exec.LookPath(binary)
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{binary, "run", "--"}, command...), os.Environ())
}
