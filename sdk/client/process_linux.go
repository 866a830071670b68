package client

import "syscall"

// In a group of its own the plugin misses the terminal's signals, so the host can drain. The
// parent-death signal ends even a frozen plugin, which cannot notice its lifeline.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
