// A program that depends on the packaged modules. packaging/check gives them this address.
package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	nostray "example.com/Owner/nostray/go"
	_ "example.com/Owner/nostray/go/embedded"
)

func main() {
	cmd := exec.Command("sh", "-c", "setsid sleep 60 & echo $! >pid")
	tree, err := nostray.Guard(cmd)
	if err != nil {
		log.Fatal(err)
	}
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	outcome, err := tree.Wait(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, process := range outcome.Processes {
		fmt.Println(outcome.Verdict, process.Command, process.Pid)
	}
}
