package nostray

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"syscall"
)

// A message is an event or an answer of the control protocol.
type message struct {
	ID        int
	Error     string
	Processes []Process
	Readiness readiness
	Report    *Outcome

	Event   string
	Pid     int
	Errno   syscall.Errno
	Message string
	// The key `code` is a number in the event `exited`, and a text in the event `error`.
	Code   any
	Signal syscall.Signal
}

// A call is a request. Its other fields are set before done is closed.
type call struct {
	op    string
	done  chan struct{}
	reply message
	err   error
}

// A control is the connection to one guard. A goroutine reads it from the start, because the guard
// exits only when its host has closed the connection, and the caller may never use its Tree.
//
// That goroutine sets each group of fields below before it closes the group's channel.
type control struct {
	link    *link
	program string

	started    chan struct{}
	pid        int
	startError error

	exited    chan struct{}
	status    Status
	exitError error

	closed  chan struct{}
	outcome Outcome
	cause   error // os.ErrProcessDone if the guard reported an outcome

	mutex   sync.Mutex
	lastID  int
	pending map[int]*call
}

func newControl(link *link, program string) *control {
	c := &control{
		link: link, program: program, pending: map[int]*call{},
		started: make(chan struct{}), exited: make(chan struct{}), closed: make(chan struct{}),
	}
	go func() { c.close(c.read()) }()
	return c
}

// send does not block, so a caller whose context has ended still gets its request out.
func (c *control) send(op string, keys map[string]any) *call {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	call := &call{op: op, done: make(chan struct{})}
	if isClosed(c.closed) {
		call.err = c.cause
		close(call.done)
		return call
	}
	c.lastID++
	c.pending[c.lastID] = call
	request := map[string]any{"v": 1, "op": op, "id": c.lastID}
	maps.Copy(request, keys)
	go func() {
		<-c.started
		// A write fails only if the connection has ended, and then the reader fails the call.
		_ = json.NewEncoder(c.link).Encode(request)
	}()
	return call
}

// read handles messages until the connection has no further use, and returns why.
func (c *control) read() error {
	lines := bufio.NewReader(c.link)
	for {
		var m message
		line, err := lines.ReadBytes('\n')
		if err == nil {
			err = json.Unmarshal(line, &m)
		}
		switch {
		case err != nil && !isClosed(c.started):
			return errors.New("nostray: the nostray command ended before it started the command; see its exit status and standard error")
		case err != nil:
			return fmt.Errorf("%w: lost the connection to the guard: %v", ErrUnconfirmed, err)
		case m.Report != nil:
			c.outcome = *m.Report
			c.noteExit(c.outcome.Status, nil)
			return os.ErrProcessDone
		case m.Event == "error" && m.Errno != 0:
			return &fs.PathError{Op: "fork/exec", Path: c.program, Err: m.Errno}
		case m.Event == "error":
			return fmt.Errorf("nostray: cannot start %s: %s", c.program, m.Message)
		case m.Event == "started" && !isClosed(c.started):
			c.pid = m.Pid
			close(c.started)
			c.link.connected()
		case m.Event == "exited":
			status := Status{Code: -1, Signal: m.Signal}
			if code, ok := m.Code.(float64); ok {
				status.Code = int(code)
			}
			c.noteExit(status, nil)
		case m.Event == "":
			if hasDetached := c.deliver(m); hasDetached {
				return ErrDetached
			}
		}
	}
}

func (c *control) deliver(answer message) (hasDetached bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	call := c.pending[answer.ID]
	if call == nil {
		return false
	}
	if call.op == "detach" && answer.Error == "" {
		// The call stays pending, so that it ends together with the connection.
		return true
	}
	if answer.Error != "" {
		call.err = fmt.Errorf("nostray: %s: %s", call.op, answer.Error)
	}
	call.reply = answer
	delete(c.pending, answer.ID)
	close(call.done)
	return false
}

func (c *control) noteExit(status Status, err error) {
	if !isClosed(c.exited) {
		c.status, c.exitError = status, err
		close(c.exited)
	}
}

// close ends the connection, and wakes everyone who still waits for something.
func (c *control) close(cause error) {
	c.link.close()
	if !isClosed(c.started) {
		c.startError = cause
		close(c.started)
	}
	c.noteExit(Status{Code: -1}, cause)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.cause = cause
	close(c.closed)
	for _, call := range c.pending {
		call.err = cause
		close(call.done)
	}
	c.pending = nil
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
