package nostray

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// An Option says what counts as a leak. [Main], [Wrap] and [Guard] take all of them, and [Check]
// takes [Allow] and [Shared].
type Option func(*options)

// A GuardOption adjusts [Guard]. Every [Option] and [StopOption] is one, and so is [Binary].
type GuardOption interface {
	apply(*options)
}

// A StopOption adjusts one call of [Tree.Stop] or, given to [Guard], every stop of that tree.
type StopOption struct {
	flag  string // for the nostray command
	key   string // for the `stop` request
	value any
}

type options struct {
	allow  []string
	shared []string
	flags  []string // for the nostray command
	binary Binary
}

func (option Option) apply(o *options)     { option(o) }
func (option StopOption) apply(o *options) { o.flags = append(o.flags, option.flag) }
func (binary Binary) apply(o *options)     { o.binary = binary }

func collect[T GuardOption](list []T) options {
	var all options
	for _, option := range list {
		option.apply(&all)
	}
	return all
}

// Allow expects a leak: a process whose command line contains text is stopped without failing
// anything. The empty text matches every process.
//
// Given to [Main], it holds for every test of the package. Given to [Check], it holds for that
// test and its subtests.
func Allow(text string) Option {
	return func(o *options) { o.allow = append(o.allow, text) }
}

// Shared is [Share] for every process of a test whose command line contains text. It reaches as far
// as [Allow] does, and means nothing to [Guard].
func Shared(text string) Option {
	return func(o *options) { o.shared = append(o.shared, text) }
}

// Only narrows the check: a process can be a leak only if its command line contains text, or the
// text of another Only. The rest are stopped without failing anything.
func Only(text string) Option { return withFlags("--only=" + text) }

// Settle is how long processes may take to exit by themselves once their test or command has
// ended. The default is 500 ms.
func Settle(limit time.Duration) Option { return withFlags(durationFlag("--settle", limit)) }

// Zombies also fails the run for a child that has exited and was never waited for.
func Zombies() Option { return withFlags("--zombies=fail") }

// Hold keeps the other processes running after the command has exited, until [Tree.Stop],
// [Tree.Wait] or the end of the command's context. [os/exec.Cmd.Wait] blocks until then.
func Hold() GuardOption { return withFlags("--hold") }

// Timeout stops the tree when the command has run for this long. The exit status is then 124.
func Timeout(limit time.Duration) GuardOption { return withFlags(durationFlag("--timeout", limit)) }

// IdleTimeout stops the tree when none of its processes has used the CPU or done any I/O for this
// long. The exit status is then 124.
func IdleTimeout(limit time.Duration) GuardOption {
	return withFlags(durationFlag("--idle-timeout", limit))
}

// MaxMemory stops the tree when its processes together use more than this many bytes. The exit
// status is then 124. Zero means no limit.
func MaxMemory(bytes uint64) GuardOption { return withFlags(fmt.Sprintf("--max-memory=%d", bytes)) }

// MaxProcesses stops the tree when it has more processes than this at once, the command included.
// The exit status is then 124. Zero means no limit.
func MaxProcesses(count uint) GuardOption { return withFlags(fmt.Sprintf("--max-processes=%d", count)) }

// Flags passes further options to `nostray contain`, such as "--until-empty".
func Flags(flags ...string) GuardOption { return withFlags(flags...) }

// Grace is the longest wait between the polite signal and the kill. The default is 2 s.
func Grace(limit time.Duration) StopOption {
	return StopOption{durationFlag("--grace", limit), "grace_ms", milliseconds(limit)}
}

// ConfirmWithin is the longest wait for killed processes to disappear. The default is 5 s.
func ConfirmWithin(limit time.Duration) StopOption {
	return StopOption{durationFlag("--confirm-within", limit), "confirm_within_ms", milliseconds(limit)}
}

// EOFWait lets the command exit by itself for this long before the first signal. It suits a
// command that exits at the end of its input; closing that input is the caller's part.
func EOFWait(limit time.Duration) StopOption {
	return StopOption{durationFlag("--eof-wait", limit), "eof_wait_ms", milliseconds(limit)}
}

// StopSignal replaces SIGTERM as the polite signal. With [os.Kill] there is no grace.
func StopSignal(signal os.Signal) StopOption {
	return StopOption{"--signal=" + signalName(signal), "signal", signalName(signal)}
}

func withFlags(flags ...string) Option {
	return func(o *options) { o.flags = append(o.flags, flags...) }
}

func durationFlag(name string, d time.Duration) string {
	return fmt.Sprintf("%s=%dms", name, milliseconds(d))
}

// milliseconds rounds up, because the nostray command reads a timeout of zero as no timeout. A
// negative duration is a deadline that has passed, so it becomes the shortest wait.
func milliseconds(d time.Duration) int64 {
	if d == 0 {
		return 0
	}
	return max(1, (d-1).Milliseconds()+1)
}

// signalName leaves it to the nostray command to refuse a signal that the system does not have.
func signalName(signal os.Signal) string {
	if number, ok := signal.(syscall.Signal); ok {
		return strconv.Itoa(int(number))
	}
	return fmt.Sprint(signal)
}
