// The underscore in the name of this folder keeps it out of `./...`.
package hanging

import (
	"testing"

	"leaky/stray"
)

func TestQuick(t *testing.T) {}

func TestHangs(t *testing.T) { stray.Run("tag=hung hang") }
