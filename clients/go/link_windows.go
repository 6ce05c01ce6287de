package nostray

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

const (
	pipeAccessDuplex        = 0x3
	pipeFirstInstance       = 0x80000
	pipeRejectRemoteClients = 0x8
	pipeBufferSize          = 64 << 10
	errorNoData             = syscall.Errno(232)
	errorPipeConnected      = syscall.Errno(535)
)

// Package syscall loads both of these libraries from the system's folder only.
var (
	kernel32            = syscall.NewLazyDLL("kernel32.dll")
	createNamedPipe     = kernel32.NewProc("CreateNamedPipeW")
	connectNamedPipe    = kernel32.NewProc("ConnectNamedPipe")
	createEvent         = kernel32.NewProc("CreateEventW")
	getOverlappedResult = kernel32.NewProc("GetOverlappedResult")
	parseSecurity       = syscall.NewLazyDLL("advapi32.dll").NewProc("ConvertStringSecurityDescriptorToSecurityDescriptorW")
)

// A link carries the control protocol. On Windows it is a named pipe, which the guard opens. The pipe
// is overlapped, because a write to any other kind waits until a pending read has ended.
type link struct {
	name string
	pipe syscall.Handle

	// Only the goroutine that reads uses this field, and only that goroutine closes the link.
	hasClient bool

	writing  sync.Mutex
	isClosed bool
}

// newLink also returns the link's address, for `--control`.
func newLink(cmd *exec.Cmd) (*link, string, error) {
	if cmd.SysProcAttr != nil && cmd.SysProcAttr.CmdLine != "" {
		return nil, "", errors.New("cannot guard a command that sets SysProcAttr.CmdLine; use Args")
	}
	var random [16]byte
	if _, err := rand.Read(random[:]); err != nil {
		return nil, "", err
	}
	name := fmt.Sprintf(`\\.\pipe\nostray-control-%x`, random)
	security, err := forThisUserOnly()
	if err != nil {
		return nil, "", err
	}
	defer syscall.LocalFree(syscall.Handle(security.SecurityDescriptor))
	// Call keeps the memory behind its pointer arguments in place until it returns.
	pipe, _, err := createNamedPipe.Call(uintptr(unsafe.Pointer(syscall.StringToUTF16Ptr(name))),
		pipeAccessDuplex|pipeFirstInstance|syscall.FILE_FLAG_OVERLAPPED, pipeRejectRemoteClients,
		1, pipeBufferSize, pipeBufferSize, 0, uintptr(unsafe.Pointer(security)))
	if syscall.Handle(pipe) == syscall.InvalidHandle {
		return nil, "", os.NewSyscallError("CreateNamedPipe", err)
	}
	return &link{name: name, pipe: syscall.Handle(pipe)}, name, nil
}

// forThisUserOnly returns attributes whose descriptor the caller must free.
func forThisUserOnly() (*syscall.SecurityAttributes, error) {
	token, err := syscall.OpenCurrentProcessToken()
	if err != nil {
		return nil, err
	}
	defer token.Close()
	user, err := token.GetTokenUser()
	if err != nil {
		return nil, err
	}
	sid, err := user.User.Sid.String()
	if err != nil {
		return nil, err
	}
	security := &syscall.SecurityAttributes{Length: uint32(unsafe.Sizeof(syscall.SecurityAttributes{}))}
	// Call keeps the memory behind its pointer arguments in place until it returns.
	ok, _, err := parseSecurity.Call(uintptr(unsafe.Pointer(syscall.StringToUTF16Ptr("D:P(A;;GA;;;"+sid+")"))),
		1, uintptr(unsafe.Pointer(&security.SecurityDescriptor)), 0)
	if ok == 0 {
		return nil, os.NewSyscallError("ConvertStringSecurityDescriptorToSecurityDescriptor", err)
	}
	return security, nil
}

// Read first waits for the guard to open the pipe.
func (l *link) Read(buffer []byte) (int, error) {
	if !l.hasClient {
		_, err := l.complete(nil, func(_ syscall.Handle, _ []byte, _ *uint32, operation *syscall.Overlapped) error {
			// The operation is on the heap, and complete uses it until the system has finished with it.
			if ok, _, err := connectNamedPipe.Call(uintptr(l.pipe), uintptr(unsafe.Pointer(operation))); ok == 0 {
				return err
			}
			return nil
		})
		// These two errors mean that the guard was faster, and may even have closed its end again.
		if err != nil && err != errorPipeConnected && err != errorNoData {
			return 0, err
		}
		l.hasClient = true
	}
	return l.complete(buffer, syscall.ReadFile)
}

func (l *link) Write(bytes []byte) (int, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.isClosed {
		return 0, os.ErrClosed
	}
	return l.complete(bytes, syscall.WriteFile)
}

// complete begins an overlapped operation and waits for its end. Passing the buffer and the operation
// to a function value puts both on the heap, where Go does not move them.
func (l *link) complete(buffer []byte, begin func(syscall.Handle, []byte, *uint32, *syscall.Overlapped) error) (int, error) {
	event, _, err := createEvent.Call(0, 1, 0, 0)
	if event == 0 {
		return 0, err
	}
	defer syscall.CloseHandle(syscall.Handle(event))
	operation := &syscall.Overlapped{HEvent: syscall.Handle(event)}
	var count uint32
	if err := begin(l.pipe, buffer, &count, operation); err != nil && err != syscall.ERROR_IO_PENDING {
		return 0, err
	}
	// Call keeps the memory behind its pointer arguments in place until it returns.
	ok, _, err := getOverlappedResult.Call(uintptr(l.pipe), uintptr(unsafe.Pointer(operation)), uintptr(unsafe.Pointer(&count)), 1)
	if ok == 0 {
		return 0, err
	}
	runtime.KeepAlive(buffer)
	return int(count), nil
}

// connected is called when the guard has sent its first message.
func (l *link) connected() {}

// endWith makes reads fail if the guard, which has been started, exits without a message.
func (l *link) endWith(guard *os.Process) {
	handle, err := syscall.OpenProcess(syscall.SYNCHRONIZE, false, uint32(guard.Pid))
	// The pid may have been reused if cmd.Wait has returned. Signal 0 does nothing on Windows, and is
	// refused as unsupported only while package os still holds the process, and with it the pid.
	isHeld := errors.Is(guard.Signal(syscall.Signal(0)), syscall.EWINDOWS)
	if err != nil {
		if !isHeld {
			l.abandon()
		}
		return
	}
	go func() {
		defer syscall.CloseHandle(handle)
		if isHeld {
			syscall.WaitForSingleObject(handle, syscall.INFINITE)
		}
		l.abandon()
	}()
}

// abandon makes reads fail if no guard has opened the pipe, by opening and closing it in the guard's
// place. The pipe takes one client only, so this does nothing to a guard that has opened it.
func (l *link) abandon() {
	if client, err := os.OpenFile(l.name, os.O_RDWR, 0); err == nil {
		client.Close()
	}
}

func (l *link) close() {
	syscall.CancelIoEx(l.pipe, nil)
	l.writing.Lock()
	defer l.writing.Unlock()
	l.isClosed = true
	syscall.CloseHandle(l.pipe)
}
