package nostray

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

const labelVariable = "NOSTRAY_TEST"

// Subtest names have no bound, but a request and an environment variable do.
const longestName = 1000

// A scope is a test or a package that the keeper collects processes for.
type scope struct {
	number     uint64
	name       string
	concurrent bool
	allow      []string // its own texts, and those of the scopes around it
	shared     []string // likewise
	outerLabel string
}

var open struct {
	sync.Mutex
	scopes []*scope // oldest first
}

func begin(r request) (*scope, error) {
	r.Op = "begin"
	if outer := enclosing(r.Name); outer != nil {
		// The keeper applies a list to one scope only, and adding a Check must not undo an Allow.
		r.Parent, r.Allow = &outer.number, append(slices.Clone(outer.allow), r.Allow...)
		r.Shared = append(slices.Clone(outer.shared), r.Shared...)
	}
	reply, err := ask(r)
	if err != nil {
		return nil, err
	}
	s := &scope{number: reply.Scope, name: r.Name, concurrent: r.Concurrent, allow: r.Allow, shared: r.Shared}
	open.Lock()
	defer open.Unlock()
	open.scopes = append(open.scopes, s)
	if !s.concurrent {
		s.outerLabel = os.Getenv(labelVariable)
		os.Setenv(labelVariable, s.name)
	}
	return s, nil
}

// end waits until the scope's processes are gone.
func (s *scope) end() (answer, error) {
	s.forget()
	verdict, err := ask(request{Op: "end", Scope: &s.number})
	verdict.Report = strings.TrimRight(verdict.Report, "\n")
	return verdict, err
}

// abandon stops the scope from gaining processes, and leaves the ones it has alone.
func (s *scope) abandon() error {
	s.forget()
	_, err := ask(request{Op: "pause", Scope: &s.number})
	return err
}

func (s *scope) forget() {
	open.Lock()
	defer open.Unlock()
	open.scopes = slices.DeleteFunc(open.scopes, func(other *scope) bool { return other == s })
	switch {
	case s.concurrent:
	case s.outerLabel == "":
		os.Unsetenv(labelVariable)
	default:
		os.Setenv(labelVariable, s.outerLabel)
	}
}

// enclosing finds the innermost open scope around name: its package, a test that it is a subtest
// of, or an earlier Check of the same test.
func enclosing(name string) *scope {
	open.Lock()
	defer open.Unlock()
	for i := len(open.scopes) - 1; i >= 0; i-- {
		outer := open.scopes[i]
		if outer.name == packagePath() || strings.HasPrefix(name+"/", outer.name+"/") {
			return outer
		}
	}
	return nil
}

// packagePath keeps the names of tests apart when one guard serves many packages.
var packagePath = sync.OnceValue(func() string {
	path := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" {
		path = info.Path
	}
	return scopeName(strings.TrimSuffix(path, ".test"))
})

// scopeName makes a name read the same in JSON and in the environment, and keeps long ones apart.
func scopeName(name string) string {
	if len(name) > longestName {
		name = fmt.Sprintf("%s…%08x", name[:longestName], crc32.ChecksumIEEE([]byte(name)))
	}
	return strings.ToValidUTF8(name, "?")
}

func without(environment []string, variable string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		return strings.HasPrefix(entry, variable+"=")
	})
}
