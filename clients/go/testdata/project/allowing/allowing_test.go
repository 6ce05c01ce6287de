package allowing

import (
	"testing"

	"nostray"
	"project/stray"
)

func TestMain(m *testing.M) { nostray.Main(m, nostray.Allow("serve agent")) }

func TestUnchecked(t *testing.T) {
	stray.Start("agent-of-the-package", nil)
}

func TestChecked(t *testing.T) {
	nostray.Check(t)
	stray.Start("agent-of-a-test", nil)
	t.Run("subtest", func(t *testing.T) {
		nostray.Check(t)
		stray.Start("agent-of-a-subtest", nil)
	})
}

func TestAllowsMore(t *testing.T) {
	t.Run("itself", func(t *testing.T) {
		nostray.Check(t, nostray.Allow("serve extra"))
		stray.Start("agent-beside-an-extra", nil)
		stray.Start("extra", nil)
	})
	t.Run("sibling", func(t *testing.T) {
		nostray.Check(t)
		stray.Start("extra-of-a-sibling", nil)
	})
}

func TestAllowsForItsSubtests(t *testing.T) {
	nostray.Check(t, nostray.Allow("serve extra"))
	t.Run("subtest", func(t *testing.T) {
		nostray.Check(t)
		stray.Start("extra-of-a-subtest", nil)
	})
}

func TestParallel(t *testing.T) {
	t.Parallel()
	nostray.Check(t)
	stray.Start("agent-of-a-parallel-test", nostray.Env(t))
}
