//go:build !windows

package nostray

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
)

// A link carries the control protocol. On Unix it is a socket pair, of which the guard inherits one end.
type link struct {
	*os.File
	guardEnd *os.File
}

// newLink also returns the link's address, for `--control`.
func newLink(cmd *exec.Cmd) (*link, string, error) {
	// macOS cannot create a socket with close-on-exec set, so forks are held off until it is set.
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, "", os.NewSyscallError("socketpair", err)
	}
	// A read that blocks would work too, but would occupy a thread.
	_ = syscall.SetNonblock(ends[0], true)
	l := &link{os.NewFile(uintptr(ends[0]), "nostray control"), os.NewFile(uintptr(ends[1]), "nostray control")}

	// If Start fails or is never called, nothing tells the goroutine that reads the link. So cmd gets a
	// second reference to the guard's end, which closes that end when cmd is garbage collected.
	inherited := *l.guardEnd
	runtime.SetFinalizer(&inherited, (*os.File).Close)
	cmd.ExtraFiles = append(slices.Clip(cmd.ExtraFiles), &inherited)
	return l, "fd:" + strconv.Itoa(2+len(cmd.ExtraFiles)), nil
}

// connected is called when the guard has sent its first message.
func (l *link) connected() { l.closeGuardEnd() }

// endWith makes reads fail if the guard, which has been started, exits without a message.
func (l *link) endWith(*os.Process) { l.closeGuardEnd() }

// abandon makes reads fail, since no guard will be started.
func (l *link) abandon() { l.closeGuardEnd() }

func (l *link) close() {
	l.closeGuardEnd()
	l.File.Close()
}

// closeGuardEnd closes this process's copy of the guard's end, which would hide the guard's exit.
func (l *link) closeGuardEnd() {
	// Start reads the descriptor's number before it forks, and the guard's first message proves that
	// the fork is over. The race detector cannot see that order, but it does see the lock that forks hold.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l.guardEnd.Close()
}
