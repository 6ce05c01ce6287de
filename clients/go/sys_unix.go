//go:build !windows

package nostray

import (
	"io"
	"net"
	"os"
	"syscall"
)

// dial relies on package net reading a leading @ as Linux's abstract namespace.
func dial(address string) (io.ReadWriteCloser, error) {
	return net.Dial("unix", address)
}

// execGuard replaces this process with `nostray run` and its arguments. It returns only if that fails.
func execGuard(binary string, arguments []string) error {
	return syscall.Exec(binary, append([]string{binary, "run"}, arguments...), os.Environ())
}
