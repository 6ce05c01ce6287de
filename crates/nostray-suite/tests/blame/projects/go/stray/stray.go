// Package stray starts the suite's fixture program.
package stray

import (
	"os"
	"os/exec"
	"strings"
)

// Run performs the steps, in an empty environment.
func Run(steps string) {
	command := exec.Command(os.Getenv("STRAY"), os.Getenv("TEST_DIR"))
	command.Args = append(command.Args, strings.Fields(steps)...)
	command.Env = []string{}
	if err := command.Run(); err != nil {
		panic(err)
	}
}
