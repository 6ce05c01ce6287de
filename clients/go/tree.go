package nostray

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
)

var (
	// ErrUnconfirmed means that a process of the tree may still be running.
	ErrUnconfirmed = errors.New("nostray: cannot confirm that the processes are gone")
	// ErrNotStarted means that Start has not been called on the guarded command, or has failed.
	ErrNotStarted = errors.New("nostray: the command has not been started")
	// ErrDetached means that [Tree.Detach] has let the processes go.
	ErrDetached = errors.New("nostray: the tree was detached")
)

// A Tree is a guarded command and all its descendants. Its methods may be called from any goroutine,
// once the command's Start has returned. A context bounds only how long a method waits: what the
// method has asked for still happens.
//
// As for any command, call cmd.Wait to release its resources.
type Tree struct {
	cmd     *exec.Cmd
	control *control
	watch   sync.Once
	abandon sync.Once
}

// Pid waits until the command is running, and returns its own process id.
func (t *Tree) Pid(ctx context.Context) (int, error) {
	if err := t.await(ctx, t.control.started); err != nil {
		return 0, err
	}
	return t.control.pid, t.control.startError
}

// Exited waits until the command itself has exited. Under [Hold] the other processes run on.
func (t *Tree) Exited(ctx context.Context) (Status, error) {
	if err := t.await(ctx, t.control.exited); err != nil {
		return Status{}, err
	}
	return t.control.status, t.control.exitError
}

// Processes lists the running processes of the tree, each after its parent.
func (t *Tree) Processes(ctx context.Context) ([]Process, error) {
	reply, err := t.ask(ctx, "processes", nil)
	if errors.Is(err, os.ErrProcessDone) {
		return t.control.outcome.running(), nil
	}
	return reply.Processes, err
}

// Signal signals the command alone. Once the tree is gone, the error is [os.ErrProcessDone].
func (t *Tree) Signal(ctx context.Context, signal os.Signal) error {
	_, err := t.ask(ctx, "signal", map[string]any{"signal": signalName(signal)})
	return err
}

// Detach leaves the processes running, even after this program has ended. cmd.Wait still returns
// when the command itself exits.
func (t *Tree) Detach(ctx context.Context) error {
	_, err := t.ask(ctx, "detach", nil)
	if errors.Is(err, ErrDetached) {
		return nil
	}
	return err
}

// Stop signals every process of the tree, kills those that outlast the [Grace], and returns once they
// are gone. If that cannot be confirmed, the error is [ErrUnconfirmed]. Calls that overlap or repeat
// are one stop, and return the same outcome.
//
// If the command was never started, Stop releases what [Guard] had prepared.
func (t *Tree) Stop(ctx context.Context, opts ...StopOption) (Outcome, error) {
	if t.cmd.Process == nil {
		t.abandon.Do(func() {
			t.cmd.Err = errors.New("nostray: the tree was stopped before Start")
			t.control.link.abandon()
		})
	}
	keys := map[string]any{}
	for _, option := range opts {
		keys[option.key] = option.value
	}
	return t.finish(ctx, "stop", keys)
}

// Wait waits until the command has exited and the tree is gone, and returns as [Tree.Stop] does.
// It ends a [Hold].
func (t *Tree) Wait(ctx context.Context) (Outcome, error) {
	return t.finish(ctx, "wait", nil)
}

// finish sends a request that is answered when the tree is gone.
func (t *Tree) finish(ctx context.Context, op string, keys map[string]any) (Outcome, error) {
	_, err := t.ask(ctx, op, keys)
	if err == nil {
		err = t.await(ctx, t.control.closed)
	}
	if errors.Is(err, ErrUnconfirmed) {
		return Outcome{Verdict: Unconfirmed}, err
	}
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return Outcome{}, err
	}
	outcome := t.control.outcome
	if outcome.Verdict != Unconfirmed {
		return outcome, nil
	}
	var survivors strings.Builder
	for _, process := range outcome.running() {
		fmt.Fprintf(&survivors, "; pid %d (%q) is still running", process.Pid, process.Command)
	}
	return outcome, fmt.Errorf("%w%s", ErrUnconfirmed, survivors.String())
}

// ask returns the answer to a request or, if the connection ends without one, the reason for that.
func (t *Tree) ask(ctx context.Context, op string, keys map[string]any) (message, error) {
	if t.cmd.Process == nil {
		return message{}, ErrNotStarted
	}
	call := t.control.send(op, keys)
	if err := t.await(ctx, call.done); err != nil {
		return message{}, err
	}
	return call.reply, call.err
}

// await prefers a result that is there to the end of ctx.
func (t *Tree) await(ctx context.Context, done <-chan struct{}) error {
	if t.cmd.Process == nil {
		return ErrNotStarted
	}
	if isClosed(done) {
		return nil
	}
	t.watch.Do(func() { t.control.link.endWith(t.cmd.Process) })
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
