package hanging

import (
	"testing"
	"time"

	"nostray"
)

func waitForTheDatabase() { time.Sleep(100 * time.Second) }

func TestHangs(t *testing.T) {
	nostray.Check(t)
	waitForTheDatabase()
}
