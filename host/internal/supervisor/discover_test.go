package supervisor

import (
	"os"
	"path/filepath"
	"testing"
)

func install(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, filePrefix+name)
	must(t, os.Symlink(os.Args[0], path))
	t.Cleanup(func() { os.Remove(path) })
	return path
}

func TestFindPrefersThePluginFolderThenTheProgramsThenPath(t *testing.T) {
	pluginDir, onPath := t.TempDir(), t.TempDir()
	t.Setenv("PATH", onPath)
	self, err := os.Executable()
	must(t, err)
	_, err = Find("x", pluginDir)
	wantError(t, err, `there is no plugin "x"`)
	for _, dir := range []string{onPath, filepath.Dir(self), pluginDir} {
		want := install(t, dir, "x")
		if got, err := Find("x", pluginDir); got != want {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestFindTakesAPathButNoRelativeEntryOfPath(t *testing.T) {
	dir := t.TempDir()
	want := install(t, dir, "x")
	t.Chdir(dir)
	t.Setenv("PATH", ".:")
	_, err := Find("x", "")
	wantError(t, err, "there is no plugin")
	if got, err := Find("./"+filePrefix+"x", ""); got != want {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
	must(t, os.WriteFile(filePrefix+"text", nil, 0o600))
	_, err = Find("text", dir)
	wantError(t, err, "permission denied")
	_, err = Find("./missing", dir)
	wantError(t, err, "no such file")
}

func TestDiscoverDescribesEachFile(t *testing.T) {
	pluginDir, onPath := t.TempDir(), t.TempDir()
	t.Setenv("PATH", onPath+":"+onPath)
	writeFile(t, filepath.Join(pluginDir, filePrefix+"broken"), "#!/bin/sh\nexit 1\n")
	install(t, pluginDir, "good")
	install(t, onPath, "good")

	found := Discover(t.Context(), pluginDir)
	if len(found) != 3 || found[0].Name != "broken" || found[0].Error == "" ||
		found[1].Description.Name != "sqlite" || found[1].Contract != 1 || found[1].Shadowed || !found[2].Shadowed {
		t.Fatalf("got %+v", found)
	}
}
