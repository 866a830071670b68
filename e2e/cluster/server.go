package cluster

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// ServerScript runs the backend's script in scripts/db, on the server that PORT names, and returns
// what it printed.
func ServerScript(args ...string) (string, error) {
	command := exec.Command(filepath.Join(Root, "scripts", "db", Backend+".sh"), args...)
	var complaint strings.Builder
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, &complaint)
	}
	return string(printed), nil
}
