package nostray_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nostray"
)

// serveHTTP is the fixture "http". It listens after its first line of input, and its health check fails once.
func serveHTTP() {
	var port int
	var asked atomic.Int32
	must(fmt.Scan(&port))
	http.HandleFunc("/health", func(response http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	panic(http.ListenAndServe(fmt.Sprint("127.0.0.1:", port), nil))
}

func listen(t *testing.T) (net.Listener, int) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func TestReadyWaitsForTheListenerAndThenForItsHealth(t *testing.T) {
	listener, port := listen(t)
	listener.Close()
	cmd := fixture("http")
	input, tree := must(cmd.StdinPipe()), guard(t, cmd)
	expectError(t, cmd.Start(), nil)
	brief, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	expectError(t, tree.Ready(brief, port), context.DeadlineExceeded)
	fmt.Fprintln(input, port)
	expectError(t, tree.Ready(bounded(t), port, nostray.HealthPath("/health")), nil)
	response := must(http.Get(fmt.Sprintf("http://127.0.0.1:%d/health", port)))
	response.Body.Close()
	expect(t, "status", response.StatusCode, http.StatusOK)
}

func TestReadyNamesAStrangerUnlessItIsAForwarder(t *testing.T) {
	_, port := listen(t)
	cmd := fixture("listen")
	tree := guard(t, cmd)
	start(cmd)
	err := tree.Ready(bounded(t), port, nostray.HealthPath("/"))
	expectError(t, err, nostray.ErrPortTaken)
	expect(t, "it is named", strings.Contains(err.Error(), fmt.Sprintf("pid %d ", os.Getpid())), true)
	expectError(t, tree.Ready(bounded(t), port, nostray.Forwarded()), nil)
	err = tree.Ready(bounded(t), port, nostray.HealthPath("/a\r\nb"))
	expect(t, "a bad path is refused", strings.Contains(fmt.Sprint(err), "must begin with /"), true)
}

func TestReadyEndsWithTheCommand(t *testing.T) {
	listener, port := listen(t)
	listener.Close()
	cmd := fixture("exit", "3")
	tree := guard(t, cmd)
	expectError(t, cmd.Start(), nil)
	expectError(t, tree.Ready(bounded(t), port), os.ErrProcessDone)
}
