package wrapped

import (
	"fmt"
	"os"
	"testing"
	"time"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) {
	tests := nostray.Wrap(m, nostray.Only("serve marked"), nostray.Settle(1500*time.Millisecond), nostray.Zombies())
	fmt.Println("the other wrapper sets up")
	status := tests.Run()
	fmt.Println("the other wrapper saw", status)
	os.Exit(status)
}

// The test of this test knows the number of the line that calls Env.
func TestLeaksAMarkedProcess(t *testing.T) {
	nostray.Check(t)
	leak := stray.Start("marked", nostray.Env(t))
	go leak.Wait()
}

func TestLeaksAnUnmarkedProcess(t *testing.T) {
	nostray.Check(t)
	go stray.Start("other", nil).Wait()
}

func TestEndsAProcessSlowly(t *testing.T) {
	nostray.Check(t)
	slow := stray.Start("marked-slow", nil)
	time.AfterFunc(300*time.Millisecond, func() { stray.Stop(slow) })
}

func TestNeverWaits(t *testing.T) {
	nostray.Check(t)
	stray.Start("marked-zombie", nil).Process.Kill()
}
