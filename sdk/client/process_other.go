//go:build !linux

package client

import "syscall"

// In a group of its own the plugin misses the terminal's signals, so the host can drain. If the
// plugin is stopped when the host dies, the kernel hangs up on its orphaned group.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
