// Package embedded carries the nostray command inside a Go program, so that nothing else has to be
// installed. Import it for its effect, beside package nostray.
//
// The command is written to the user's cache folder when it is first needed. A program holds only the
// command for its own platform; where this module has none, package nostray looks on PATH.
package embedded

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"nostray"
)

// register is called by a file that packaging/build-go generates for each platform.
func register(name string, content []byte) {
	var mutex sync.Mutex
	var path string
	nostray.RegisterBinary(func() (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		// A cache may be cleaned while a program runs.
		_, err := os.Stat(path)
		if err != nil {
			path, err = extract(name, content)
		}
		return path, err
	})
}

// extract uses the temporary folder where there is no usable cache, as in many containers.
func extract(name string, content []byte) (string, error) {
	folders := []string{filepath.Join(os.TempDir(), "nostray-go-"+strconv.Itoa(os.Getuid()))}
	if cache, err := os.UserCacheDir(); err == nil {
		folders = []string{filepath.Join(cache, "nostray-go"), folders[0]}
	}
	var failures error
	for _, folder := range folders {
		path, err := extractInto(folder, name, content)
		if err == nil {
			return filepath.Abs(path)
		}
		failures = errors.Join(failures, err)
	}
	return "", fmt.Errorf("cannot write out the embedded nostray command: %w", failures)
}

func extractInto(folder, name string, content []byte) (string, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	if err := checkPrivate(folder); err != nil {
		return "", err
	}
	// Programs that embed different versions share the folder, so the content decides the path.
	digest := sha256.Sum256(content)
	path := filepath.Join(folder, fmt.Sprintf("%x", digest[:16]), name)
	if hasContent(path, content) {
		return path, nil
	}
	// On Windows the rename fails if another program has just written the file and is running it.
	if err := writeAtomically(path, content); err != nil && !hasContent(path, content) {
		return "", err
	}
	return path, nil
}

func hasContent(path string, content []byte) bool {
	found, err := os.ReadFile(path)
	return err == nil && bytes.Equal(found, content)
}

func writeAtomically(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A child that another goroutine forked now would hold the file open for writing until its exec,
	// and running the file meanwhile would fail with ETXTBSY. This lock holds forks off.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(0o700), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
