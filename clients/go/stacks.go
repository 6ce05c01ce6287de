//go:build go1.23 && !windows

package nostray

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
)

// offerStacks lets a guard with a time limit ask for the stacks of this process. The runtime prints
// them on SIGQUIT, so no goroutine is needed, which a goroutine leak check would find.
func offerStacks() {
	folder := os.Getenv("NOSTRAY_STACKS")
	if folder == "" || os.MkdirAll(folder, 0o700) != nil {
		return
	}
	name := fmt.Sprintf("%d.%d", os.Getpid(), int(syscall.SIGQUIT))
	// Only the first call in a process gets past this.
	file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	// The runtime keeps a copy of the descriptor.
	_ = debug.SetCrashOutput(file, debug.CrashOptions{})
	_ = file.Close()
}
