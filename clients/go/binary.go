package nostray

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Binary is the path of the nostray command, as an option of [Guard] and [Descendants]. Without it
// the command comes from NOSTRAY_BIN, else from the companion module if the program imports that,
// else from PATH.
type Binary string

// ErrNoBinary means that the nostray command is in none of the places that [Binary] lists.
var ErrNoBinary = errors.New("the nostray command is not on PATH: install it, set NOSTRAY_BIN, or import the companion module")

var embeddedBinary func() (string, error)

// RegisterBinary is how the companion module offers its copy of the nostray command: path returns
// where that copy is. Call it only from an init function.
func RegisterBinary(path func() (string, error)) { embeddedBinary = path }

// find returns an absolute path, since the guarded command may have another working directory.
func (binary Binary) find() (string, error) {
	name := string(binary)
	if name == "" {
		name = strings.TrimSpace(os.Getenv("NOSTRAY_BIN"))
	}
	if name == "" && embeddedBinary != nil {
		return embeddedBinary()
	}
	if name == "" {
		path, err := exec.LookPath("nostray")
		if err != nil {
			return "", ErrNoBinary
		}
		return path, nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		// The cause is not wrapped, or a caller would take it for a missing guarded program.
		return "", fmt.Errorf("cannot run %s: %v", name, err)
	}
	return filepath.Abs(path)
}
