package cluster

import (
	"os/exec"
	"runtime"
	"syscall"
)

// startTied starts a process that dies with the tests, even if they time out.
func startTied(command *exec.Cmd, exited chan<- struct{}) error {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// The signal is sent when the starting thread ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := command.Start()
		if started <- err; err == nil {
			_ = command.Wait() // Tests kill their hosts.
		}
	}()
	return <-started
}
