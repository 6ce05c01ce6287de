// Package nostray runs a command so that none of its processes outlives it or this program, and fails
// the Go test that leaves a process running.
//
// [Guard] takes charge of a command and of everything that the command starts:
//
//	cmd := exec.CommandContext(ctx, "git", "gc")
//	if _, err := nostray.Guard(cmd); err != nil {
//		return err
//	}
//	return cmd.Run() // returns once every process is gone
//
// In tests, [Main] guards a package and [Check] narrows the blame to one test:
//
//	func TestMain(m *testing.M) { nostray.Main(m) }
//
//	func TestBoots(t *testing.T) {
//		nostray.Check(t)
//		// ...
//	}
//
// The nostray command does all the process work; this package only talks to it. [Binary] says how
// the command is found.
package nostray
