package lab

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// patience allows for the race detector on a busy machine.
const patience = 30 * time.Second

// Job is a program that runs in the background.
type Job struct {
	*exec.Cmd
	ended chan struct{}

	mutex sync.Mutex
	said  strings.Builder
}

// Launch starts a process, and waits until it has said ready on standard error or, unless that
// is taken, standard output. The job is returned also if it ends before that.
func (h *Host) Launch(command *exec.Cmd, ready string) (*Job, error) {
	p := &Job{Cmd: command, ended: make(chan struct{})}
	if command.Stderr = p; command.Stdout == nil {
		command.Stdout = p
	}
	if err := h.Start(command); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait() // ProcessState has the outcome
		close(p.ended)
	}()
	return p, p.Await(ready)
}

func (p *Job) Write(text []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.said.Write(text)
}

// Said returns the output so far.
func (p *Job) Said() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.said.String()
}

// Await waits until the output holds a text.
func (p *Job) Await(text string) error {
	for deadline, over := time.After(patience), false; !strings.Contains(p.Said(), text); {
		if over {
			return fmt.Errorf("%s did not say %q, but:\n%s", p.Path, text, p.Said())
		}
		select {
		case <-p.ended:
			over = true
		case <-deadline:
			over = true
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// Stop sends a signal, unless it is nil, and returns the exit status, which is -1 for a process that was killed.
func (p *Job) Stop(signal os.Signal) int {
	if signal != nil {
		_ = p.Process.Signal(signal) // it may have ended
	}
	select {
	case <-p.ended:
	case <-time.After(patience):
		_ = p.Process.Kill()
		<-p.ended
	}
	return p.ProcessState.ExitCode()
}
