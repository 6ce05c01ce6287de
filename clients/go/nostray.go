// Package nostray fails the Go test that leaves a process running, and stops that process.
//
// [Main] guards a package and [Check] narrows the blame to one test:
//
//	func TestMain(m *testing.M) { nostray.Main(m) }
//
//	func TestBoots(t *testing.T) {
//		nostray.Check(t)
//		// ...
//	}
//
// The nostray command does all the process work; this package only tells it when tests begin
// and end.
package nostray

// An Option adjusts [Main] or [Check].
type Option func(*options)

type options struct {
	allow []string
}

// Allow expects a leak: a process whose command line contains text is stopped without failing
// anything. The empty text matches every process.
//
// Given to [Main], it holds for every test of the package. Given to [Check], it holds for that
// test and its subtests.
func Allow(text string) Option {
	return func(o *options) { o.allow = append(o.allow, text) }
}

func collect(list []Option) options {
	var all options
	for _, option := range list {
		option(&all)
	}
	return all
}
