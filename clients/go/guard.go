package nostray

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Guard changes cmd so that it runs under `nostray contain`. Call it once cmd is set up, just before
// Start, Run or Output. From then on:
//
//   - When the command exits, its remaining processes are stopped, and cmd.Wait returns only once they
//     are gone. The exit status is the command's own, or 122 if a process could not be stopped.
//   - The end of cmd's context is a [Tree.Stop]. Guard replaces cmd.Cancel, unless that is nil.
//   - If this program ends in any way, the processes are stopped.
//
// cmd.Process is the nostray command; [Tree.Pid] and [Tree.Signal] reach the command itself.
//
// A missing program gives the error that Start would have given. After any error cmd cannot be
// started, so it never runs unguarded.
func Guard(cmd *exec.Cmd, opts ...GuardOption) (*Tree, error) {
	if cmd.Process != nil {
		return nil, errors.New("nostray: call Guard before Start")
	}
	tree, err := guard(cmd, collect(opts))
	if err != nil {
		cmd.Err = err
	}
	return tree, err
}

func guard(cmd *exec.Cmd, opts options) (*Tree, error) {
	program, err := programOf(cmd)
	if err != nil {
		return nil, err
	}
	binary, err := opts.binary.find()
	if err != nil {
		return nil, fmt.Errorf("nostray: %w", err)
	}
	link, address, err := newLink(cmd)
	if err != nil {
		return nil, fmt.Errorf("nostray: %w", err)
	}
	tree := &Tree{cmd: cmd, control: newControl(link, cmd.Path)}

	args := append([]string{binary, "contain", "--control", address}, opts.flags...)
	for _, text := range opts.allow {
		args = append(args, "--allow="+text)
	}
	args = append(args, "--", program)
	cmd.Path, cmd.Args = binary, append(args, cmd.Args[min(1, len(cmd.Args)):]...)
	cmd.Env = withOrigin(cmd.Environ())
	if cmd.Cancel != nil {
		cmd.Cancel = tree.cancel
	}
	return tree, nil
}

// cancel blocks until the tree is gone. Package exec starts the WaitDelay timer only when Cancel has
// returned, so even a short WaitDelay cannot kill the nostray command in the middle of the stop.
func (t *Tree) cancel() error {
	outcome, err := t.Stop(context.Background())
	if errors.Is(err, ErrDetached) || err == nil && outcome.EndedBy == "exit" {
		return os.ErrProcessDone
	}
	return err
}

// programOf names the file that Start would run, or returns the error that Start would give. Once cmd is
// guarded, Start only finds out whether the nostray command runs.
func programOf(cmd *exec.Cmd) (string, error) {
	switch {
	case cmd.Err != nil:
		return "", cmd.Err
	case cmd.Path == "":
		return "", errors.New("exec: no command")
	case len(cmd.Args) > 2 && slices.Equal(cmd.Args[1:3], []string{"contain", "--control"}):
		return "", errors.New("nostray: the command is guarded already")
	case len(cmd.Args) > 0 && !isNameOf(cmd.Args[0], cmd.Path):
		return "", fmt.Errorf("nostray: cannot run %s under another name, %q in Args[0]", cmd.Path, cmd.Args[0])
	}
	program := cmd.Path
	if filepath.Base(program) == program {
		// Start never searches PATH, but the nostray command would for a bare name.
		program = "." + string(filepath.Separator) + program
	}
	fromHere := program
	if cmd.Dir != "" && filepath.VolumeName(program) == "" && !os.IsPathSeparator(program[0]) {
		// filepath.Join would remove a "..", which means something else after a symbolic link.
		fromHere = cmd.Dir + string(filepath.Separator) + program
	}
	if _, err := exec.LookPath(fromHere); err != nil && !errors.Is(err, exec.ErrDot) {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		return "", &fs.PathError{Op: "fork/exec", Path: cmd.Path, Err: err}
	}
	if isFoundByName(cmd) {
		return cmd.Args[0], nil
	}
	return program, nil
}

// isFoundByName reports whether the nostray command's search for Args[0] is sure to end at cmd.Path.
// The program then gets the same Args[0] as without a guard, which shows in its messages.
func isFoundByName(cmd *exec.Cmd) bool {
	// Windows searches other folders before PATH.
	if runtime.GOOS == "windows" || len(cmd.Args) == 0 || cmd.Args[0] != filepath.Base(cmd.Path) {
		return false
	}
	path := os.Getenv("PATH")
	hasRelativeFolder := slices.ContainsFunc(filepath.SplitList(path), func(folder string) bool { return !filepath.IsAbs(folder) })
	found, _ := exec.LookPath(cmd.Args[0])
	return found == cmd.Path && !hasRelativeFolder && slices.Contains(cmd.Environ(), "PATH="+path)
}

// isNameOf reports whether name could be what was given to exec.Command for the file at path. On
// Windows the path may have gained an extension.
func isNameOf(name, path string) bool {
	name, path = filepath.Base(name), filepath.Base(path)
	return name == path || name == strings.TrimSuffix(path, filepath.Ext(path))
}
