package shop

import (
	"os/exec"
	"testing"
)

func TestBoots(t *testing.T) { exec.Command("sleep", "600").Start() }

func TestTidy(t *testing.T) {}
