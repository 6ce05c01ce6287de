package nostray_test

import "syscall"

func isRunning(pid int) bool {
	process, err := syscall.OpenProcess(syscall.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer syscall.CloseHandle(process)
	return must(syscall.WaitForSingleObject(process, 0)) == syscall.WAIT_TIMEOUT
}
