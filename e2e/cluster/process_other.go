//go:build !linux

package cluster

import "os/exec"

func startTied(command *exec.Cmd, exited chan<- struct{}) error {
	if err := command.Start(); err != nil {
		return err
	}
	go func() {
		defer close(exited)
		_ = command.Wait() // Tests kill their hosts.
	}()
	return nil
}
