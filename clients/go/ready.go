package nostray

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"time"
)

// ErrPortTaken means that a process outside the tree listens on the port. The error's text names it.
var ErrPortTaken = errors.New("nostray: the port is taken")

const (
	defaultReadyLimit = time.Minute
	readyInterval     = 50 * time.Millisecond
)

// A ReadyOption changes what [Tree.Ready] waits for.
type ReadyOption func(*readyCheck)

type readyCheck struct {
	port        int
	path        *string
	isForwarded bool
}

// HealthPath also waits until an HTTP request to localhost for this path gets a status from 200 to 399.
func HealthPath(path string) ReadyOption { return func(c *readyCheck) { c.path = &path } }

// Forwarded accepts any listener, for a port that a forwarder such as Docker's holds. A stale server
// then passes too.
func Forwarded() ReadyOption { return func(c *readyCheck) { c.isForwarded = true } }

// A readiness is the guard's answer to one look at a port.
type readiness struct{ State, Message string }

// Ready waits until a process of the tree listens on a TCP port, and nobody else does. If ctx has no
// deadline, it waits for a minute. A failure does not stop the tree.
//
// The error wraps [ErrPortTaken] if a stranger listens there, [os.ErrProcessDone] if the command ends
// first, and the context's error if the wait runs out.
func (t *Tree) Ready(ctx context.Context, port int, opts ...ReadyOption) error {
	check := readyCheck{port: port}
	for _, option := range opts {
		option(&check)
	}
	if check.path != nil && !regexp.MustCompile(`^/[!-~]*$`).MatchString(*check.path) {
		return fmt.Errorf("nostray: the path %q must begin with /, and have only ASCII and no spaces", *check.path)
	}
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultReadyLimit)
		defer cancel()
	}
	cause := fmt.Sprintf("port %d is not ready", port)
	for ctx.Err() == nil {
		found, err := t.tryReady(ctx, check)
		switch {
		case found.State == "ready":
			return nil
		case found.State == "taken":
			return fmt.Errorf("%w: %s", ErrPortTaken, found.Message)
		case found.State == "ended" || errors.Is(err, os.ErrProcessDone):
			return fmt.Errorf("nostray: the command ended before port %d was ready: %w", port, os.ErrProcessDone)
		case ctx.Err() != nil:
			// This try was cut short, so the one before it says more.
		case err != nil:
			return err
		default:
			cause = found.Message
			time.Sleep(readyInterval)
		}
	}
	return fmt.Errorf("nostray: %s: %w", cause, ctx.Err())
}

func (t *Tree) tryReady(ctx context.Context, check readyCheck) (readiness, error) {
	keys := map[string]any{"port": check.port, "forwarded": check.isForwarded}
	reply, err := t.ask(ctx, "ready", keys)
	if reply.Readiness.State != "ready" || check.path == nil {
		return reply.Readiness, err
	}
	// A redirect passes and is not followed, since it could lead to another server.
	if status := check.httpStatus(ctx); status < 200 || status >= 400 {
		got := fmt.Sprint("the status ", status)
		if status == 0 {
			got = "no HTTP answer"
		}
		return readiness{"waiting", fmt.Sprintf("the health check on port %d got %s", check.port, got)}, nil
	}
	// A stranger that took the port after the first look may be who has answered.
	reply, err = t.ask(ctx, "ready", keys)
	return reply.Readiness, err
}

// httpStatus is 0 if no status came. It uses a plain socket, to keep net/http out of the caller's program.
func (c readyCheck) httpStatus(ctx context.Context) (status int) {
	var dialer net.Dialer
	server, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(c.port)))
	if err != nil {
		server, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort("::1", strconv.Itoa(c.port)))
	}
	if err != nil {
		return 0
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	fmt.Fprintf(server, "GET %s HTTP/1.1\r\nHost: localhost:%d\r\nAccept: */*\r\nConnection: close\r\n\r\n", *c.path, c.port)
	var minorVersion int
	if _, err := fmt.Fscanf(bufio.NewReader(server), "HTTP/1.%1d %3d", &minorVersion, &status); err != nil {
		return 0
	}
	return status
}
