package guarding

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"nostray"
	_ "project/stray"
)

func TestMain(m *testing.M) { nostray.Main(m) }

// The test of this package knows the number of the line that calls Guard.
func server(t *testing.T) (*exec.Cmd, *nostray.Tree) {
	cmd := exec.Command(os.Args[0], "serve", t.Name())
	tree, err := nostray.Guard(cmd)
	if err != nil {
		t.Fatal(err)
	}
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	output.Read(make([]byte, 1))
	return cmd, tree
}

func TestEndsItsTree(t *testing.T) {
	nostray.Check(t)
	cmd, tree := server(t)
	tree.Stop(context.Background())
	cmd.Wait()
}

func TestForgetsItsTree(t *testing.T) {
	nostray.Check(t)
	server(t)
}
