package nostray_test

import (
	"os"
	"strconv"
	"testing"
)

func TestALeakStillFailsUnderTheRecipeForAgents(t *testing.T) {
	p := newProject(t)
	owner := strconv.Itoa(os.Getpid())
	recipe := []string{binary(), "contain", "--owner", owner, "--on-leak", "warn", "--known", "--spare-started", "--"}
	p.goTest(recipe, "-run=^TestLeak$", "./shop")
	p.expectFailed("shop", "shop.TestLeak")
}
