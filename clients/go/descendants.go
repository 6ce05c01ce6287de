package nostray

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// ErrIncomplete comes with a list of processes that may lack some.
var ErrIncomplete = errors.New("nostray: some processes are hidden, or came and went too fast to be listed")

// Descendants lists the processes below pid, each after its parent, zombies included. It signals
// nobody. A daemon whose parent has exited is no longer below pid, unless a guard there has adopted it.
func Descendants(pid int, binary ...Binary) ([]Process, error) {
	path, err := collect(binary).binary.find()
	if err != nil {
		return nil, fmt.Errorf("nostray: %w", err)
	}
	var complaint bytes.Buffer
	ps := exec.Command(path, "ps", "--json", "--", strconv.Itoa(pid))
	ps.Stderr = &complaint
	output, err := ps.Output()
	var listing struct {
		Complete  bool
		Processes []Process
	}
	if err == nil {
		err = json.Unmarshal(output, &listing)
	}
	if err != nil {
		return nil, fmt.Errorf("nostray: cannot list the descendants of %d: %w: %s", pid, err, strings.TrimSpace(complaint.String()))
	}
	// The listing has pid itself, and also `nostray ps` if this program is pid or is below it.
	descendants := slices.DeleteFunc(listing.Processes, func(process Process) bool {
		return process.Pid == pid || process.Pid == ps.Process.Pid
	})
	if !listing.Complete {
		return descendants, ErrIncomplete
	}
	return descendants, nil
}
