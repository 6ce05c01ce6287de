// Prints how long each of 20 runs of a command takes, in nanoseconds.
//
// usage: bench plain|guarded COMMAND...
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"nostray"
)

func main() {
	for i := 0; i < 20; i++ {
		begun := time.Now()
		cmd := exec.Command(os.Args[2], os.Args[3:]...)
		if os.Args[1] == "guarded" {
			if _, err := nostray.Guard(cmd); err != nil {
				log.Fatal(err)
			}
		}
		if err := cmd.Run(); err != nil {
			log.Fatal(err)
		}
		fmt.Println("took", time.Since(begun).Nanoseconds())
	}
}
