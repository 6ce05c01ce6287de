// A host for the soak test. It runs each line of input as a script, and stops it at the next.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime/debug"
	"time"

	"nostray"
)

func main() {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		cmd := exec.Command("sh", "-c", lines.Text())
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		tree, err := nostray.Guard(cmd)
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			log.Fatal(err)
		}
		lines.Scan()
		if outcome, err := tree.Stop(context.Background(), nostray.Grace(50*time.Millisecond)); err == nil {
			fmt.Println(outcome.Verdict)
		} else {
			fmt.Println("unconfirmed")
		}
		// The command was stopped, so its status is always an error.
		_ = cmd.Wait()
		// Go collects nothing until its heap has 4 MiB, so garbage would pass for a leak.
		debug.FreeOSMemory()
	}
}
