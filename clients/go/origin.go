package nostray

import (
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
)

const originVariable = "NOSTRAY_ORIGIN"

// An Origin is a line of source code that started a process, or an ancestor of it.
type Origin struct {
	File string
	Line int
}

// The folders of this package and of the standard library, as stack frames spell them.
var (
	ownFolder      = folderOf(without)
	standardFolder = path.Dir(folderOf(runtime.Callers)) + "/"
)

func folderOf(function any) string {
	entry := reflect.ValueOf(function).Pointer()
	file, _ := runtime.FuncForPC(entry).FileLine(entry)
	return path.Dir(file)
}

// withOrigin names the innermost caller in the user's own code. If there is none, it only removes an
// inherited origin, which would name the wrong line.
func withOrigin(environment []string) []string {
	environment = without(environment, originVariable)
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); isUsersFile(frame.File) {
			return append(environment, fmt.Sprintf("%s=%s:%d", originVariable, filepath.FromSlash(frame.File), frame.Line))
		}
	}
	return environment
}

func isUsersFile(file string) bool {
	isOurs := path.Dir(file) == ownFolder && !strings.HasSuffix(file, "_test.go")
	// The module cache has folders such as "name@v1.2.3".
	isDependency := strings.Contains(file, "@v") || strings.Contains(file, "/vendor/")
	// A build with -trimpath has no absolute paths, and so no origins.
	return filepath.IsAbs(file) && !isOurs && !isDependency && !strings.HasPrefix(file, standardFolder)
}
