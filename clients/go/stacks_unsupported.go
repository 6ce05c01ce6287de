//go:build !go1.23 || windows

package nostray

// offerStacks does nothing: it needs SIGQUIT, and a runtime that can copy its stacks to a file.
func offerStacks() {}
