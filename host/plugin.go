package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/extenddb-go/extenddb/host/internal/admin"
	"github.com/extenddb-go/extenddb/host/internal/supervisor"
	"github.com/extenddb-go/extenddb/host/internal/wholefile"
	"github.com/extenddb-go/extenddb/sdk/client"
)

const (
	choiceFile   = "plugin.json"
	choiceFormat = 1
)

// pluginChoice is the file that the last upgrade chose. It stands for as long as the configured
// plugin is the one that it replaced.
type pluginChoice struct {
	Format   int    `json:"format"`
	Replaces string `json:"replaces"`
	Path     string `json:"path"`
	SHA256   string `json:"sha256,omitzero"`
}

// FindPlugin returns the file of a plugin's name or path. For the bundled plugin, unless a file of
// its name is installed, that is this program.
func (s Storage) FindPlugin(nameOrPath string) (string, error) {
	if nameOrPath == "" {
		return os.Executable()
	}
	path, err := supervisor.Find(nameOrPath, s.PluginFolder())
	if err != nil && nameOrPath == s.Bundled {
		return os.Executable()
	}
	return path, err
}

func (s Storage) configuredPlugin() string { return cmp.Or(s.Plugin, s.Bundled) }

// choose returns the plugin to run: the last upgrade's, or else the configured one.
func (s Storage) choose() (pluginChoice, error) {
	file := filepath.Join(s.DataDir, choiceFile)
	var choice pluginChoice
	stored, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return choice, err
	}
	if err == nil && (json.Unmarshal(stored, &choice) != nil || choice.Format != choiceFormat) {
		return choice, fmt.Errorf("%s is damaged, or from a later version: remove it to run the configured plugin", file)
	}
	if choice.Replaces != s.configuredPlugin() {
		path, err := s.FindPlugin(s.Plugin)
		return pluginChoice{Path: path, SHA256: s.PluginSHA256}, err
	}
	if _, err := os.Stat(choice.Path); err != nil {
		return choice, fmt.Errorf("the plugin of the last upgrade is gone (%w): restore it, or remove %s to run the configured plugin", err, file)
	}
	choice.SHA256 = cmp.Or(choice.SHA256, s.PluginSHA256)
	return choice, nil
}

func (s Storage) command(path string) client.Command {
	return client.Command{Path: path, Logger: s.Logger.Named("plugin")}
}

// remember replaces the choice in one step, so that a crash leaves the old one or the new.
func (s Storage) remember(upgrade admin.Upgrade) error {
	stored, err := json.Marshal(pluginChoice{Format: choiceFormat, Replaces: s.configuredPlugin(), Path: upgrade.Path, SHA256: upgrade.SHA256})
	if err != nil {
		return err
	}
	return wholefile.Replace(filepath.Join(s.DataDir, choiceFile), 0o600, wholefile.Bytes(append(stored, '\n')))
}

func (s *server) upgradePlugin(ctx context.Context, upgrade admin.Upgrade) (supervisor.Status, error) {
	if s.config.PluginSHA256 != "" && upgrade.SHA256 == "" {
		return supervisor.Status{}, errors.New("this server pins its plugin, so an upgrade needs --sha256")
	}
	status, err := s.plugin.Upgrade(ctx, s.config.command(upgrade.Path), upgrade.SHA256)
	if err != nil {
		return status, err
	}
	if err := s.config.remember(upgrade); err != nil {
		return status, fmt.Errorf("the new plugin serves, but a restart would bring back the old one: %w", err)
	}
	return status, nil
}
