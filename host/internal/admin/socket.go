// Package admin is the management API of a running server. It is served on a Unix socket in the
// data folder, so the file system decides who may use it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "admin.sock"
	// maxSocketPath is below the limit of every system.
	maxSocketPath = 100
)

// ErrTaken means that another server answers in this data folder.
var ErrTaken = errors.New("another server uses this data folder")

// atSocket calls use with a path to the socket that is short enough to be an address.
func atSocket(dataDir string, use func(path string) error) error {
	folder, err := filepath.Abs(dataDir)
	if err != nil {
		return err
	}
	if path := filepath.Join(folder, socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	detour, err := os.MkdirTemp("", "extenddb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(detour)
	link := filepath.Join(detour, "data")
	if err := os.Symlink(folder, link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketName))
}

func dial(ctx context.Context, dataDir string) (conn net.Conn, err error) {
	err = atSocket(dataDir, func(path string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	return conn, err
}

// Listen opens the socket, in place of one that a killed server left behind.
func Listen(ctx context.Context, dataDir string) (listener net.Listener, err error) {
	if conn, err := dial(ctx, dataDir); err == nil {
		conn.Close()
		return nil, ErrTaken
	}
	err = atSocket(dataDir, func(path string) error {
		if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if listener, err = net.Listen("unix", path); err != nil {
			return err
		}
		return os.Chmod(path, 0o600)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the management socket in %s: %w", dataDir, err)
	}
	return listener, nil
}
