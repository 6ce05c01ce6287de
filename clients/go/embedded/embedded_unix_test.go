//go:build !windows

package embedded

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"nostray"
)

func useOwnFolders(t *testing.T) (home, temporary string) {
	home, temporary = t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", temporary)
	return home, temporary
}

func mustExtract(t *testing.T, content string) string {
	path, err := extract("nostray", []byte(content))
	if err != nil || !hasContent(path, []byte(content)) {
		t.Errorf("%s is not %q: %v", path, content, err)
	}
	return path
}

func TestEachContentHasItsOwnPrivateFile(t *testing.T) {
	home, _ := useOwnFolders(t)
	first, second := mustExtract(t, "first"), mustExtract(t, "second")
	if first == second || !strings.HasPrefix(first, home) {
		t.Fatalf("the paths are %s and %s", first, second)
	}
	for path := first; path != home; path = filepath.Dir(path) {
		if info, _ := os.Stat(path); info.Mode().Perm() != 0o700 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestADamagedFileIsReplaced(t *testing.T) {
	useOwnFolders(t)
	if err := os.Truncate(mustExtract(t, "content"), 3); err != nil {
		t.Fatal(err)
	}
	mustExtract(t, "content")
}

func TestWritersAtOnceSeeOnlyTheWholeFile(t *testing.T) {
	useOwnFolders(t)
	content := strings.Repeat("x", 1<<20)
	var writers sync.WaitGroup
	for i := 0; i < 16; i++ {
		writers.Add(1)
		go func() {
			defer writers.Done()
			mustExtract(t, content)
		}()
	}
	writers.Wait()
	if files, _ := os.ReadDir(filepath.Dir(mustExtract(t, content))); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestWithoutAHomeOnlyAPrivateTemporaryFolderIsUsed(t *testing.T) {
	_, temporary := useOwnFolders(t)
	t.Setenv("HOME", "")
	folder := filepath.Join(temporary, "nostray-go-"+strconv.Itoa(os.Getuid()))
	if path := mustExtract(t, "content"); !strings.HasPrefix(path, folder) {
		t.Fatal(path)
	}
	if err := os.Chmod(folder, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := extract("nostray", []byte("content")); err == nil || !strings.Contains(err.Error(), "only this user") {
		t.Fatalf("got %v", err)
	}
}

func TestTheRegisteredCommandRunsEvenAfterTheCacheWasCleaned(t *testing.T) {
	home, _ := useOwnFolders(t)
	content, err := os.ReadFile(os.Getenv("NOSTRAY_BIN"))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("NOSTRAY_BIN", "")
	register("nostray", content)
	for i := 0; i < 2; i++ {
		cmd := exec.Command("true")
		if _, err := nostray.Guard(cmd); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Run(); err != nil || !strings.HasPrefix(cmd.Path, home) {
			t.Fatalf("%s: %v", cmd.Path, err)
		}
		os.RemoveAll(filepath.Dir(cmd.Path))
	}
}
