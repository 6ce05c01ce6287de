//go:build !windows

package embedded

import (
	"fmt"
	"os"
	"syscall"
)

// checkPrivate refuses a folder in which another user could replace the command.
func checkPrivate(folder string) error {
	info, err := os.Lstat(folder)
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Mode().Perm()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder that only this user can write to", folder)
	}
	return nil
}
