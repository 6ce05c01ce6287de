package nostray

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
)

type request struct {
	Version    int      `json:"v"`
	Op         string   `json:"op"`
	Name       string   `json:"name,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Parent     *uint64  `json:"parent,omitempty"`
	Concurrent bool     `json:"concurrent,omitempty"`
	Allow      []string `json:"allow,omitempty"`
	Shared     []string `json:"shared,omitempty"`
	Pid        int      `json:"pid,omitempty"`
	Scope      *uint64  `json:"scope,omitempty"`
}

type answer struct {
	Error  string `json:"error"`
	Scope  uint64 `json:"scope"`
	Failed bool   `json:"failed"`
	Report string `json:"report"`
}

// errNeverReached marks a failure before the keeper's first answer. NOSTRAY_SOCKET may be left
// over from a run that has ended, or have been carried into a container.
var errNeverReached = errors.New("cannot reach the keeper in NOSTRAY_SOCKET")

type connection struct {
	stream io.ReadWriteCloser
	lines  *bufio.Reader
}

// Answers come in order and the one to `end` can take seconds, so each request in flight has a
// connection to itself.
var pool struct {
	sync.Mutex
	idle        []*connection
	wasAnswered bool
}

// Read at start-up, since a test may clear the environment.
var address = strings.TrimSpace(os.Getenv("NOSTRAY_SOCKET"))

func isGuarded() bool {
	// `go test` reruns a cached test when a variable that it read has changed. Reading this one again here keeps
	// a cached pass from an unguarded run from being reused for a guarded one.
	os.Getenv("NOSTRAY_SOCKET")
	return address != ""
}

func ask(r request) (answer, error) {
	var reply answer
	c, err := borrow()
	if err == nil {
		reply, err = c.exchange(r)
	}
	pool.Lock()
	defer pool.Unlock()
	if err == nil {
		pool.idle, pool.wasAnswered = append(pool.idle, c), true
		return reply, nil
	}
	if c != nil {
		c.stream.Close()
	}
	if !pool.wasAnswered {
		err = fmt.Errorf("%w: %w", errNeverReached, err)
	}
	return answer{}, err
}

func borrow() (*connection, error) {
	pool.Lock()
	defer pool.Unlock()
	if last := len(pool.idle) - 1; last >= 0 {
		c := pool.idle[last]
		pool.idle = pool.idle[:last]
		return c, nil
	}
	offerStacks()
	stream, err := dial(address)
	if err != nil {
		return nil, err
	}
	return &connection{stream, bufio.NewReader(stream)}, nil
}

func (c *connection) exchange(r request) (answer, error) {
	var reply answer
	r.Version = 1
	if err := json.NewEncoder(c.stream).Encode(r); err != nil {
		return reply, fmt.Errorf("sending `%s`: %w", r.Op, err)
	}
	line, err := c.lines.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("reading the answer to `%s`: %w", r.Op, err)
	}
	if reply.Error != "" {
		return reply, fmt.Errorf("the keeper refused `%s`: %s", r.Op, reply.Error)
	}
	return reply, nil
}
