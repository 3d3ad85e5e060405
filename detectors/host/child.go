package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// inherited names the variables that a detector gets from the sensor. Others may hold secrets.
var inherited = []string{"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"}

// greeting matches the start of go-plugin's handshake line.
var greeting = regexp.MustCompile(`^\d+\|\d+\|\w+\|`)

// child is the operating system's side of a process. It is go-plugin's runner.Runner, because
// the library's own hands the child the sensor's input, privileges and Ctrl-C, and lets it outlive
// the sensor.
type child struct {
	cmd         *exec.Cmd
	log         *logger
	changesUser bool

	// go-plugin reads the handshake line here, and nothing else.
	handshake    *io.PipeReader
	handshakeEnd *io.PipeWriter
	greeted      atomic.Bool
	lastLine     atomic.Pointer[string]

	kill   func()        // safe at any time, also before Start
	doomed chan struct{} // closed by kill
	exited chan struct{} // closed once the process is reaped and its output is logged
}

func newChild(spec Spec, fileSocket *os.File, log *logger) *child {
	c := &child{log: log, changesUser: spec.ChangesUser, doomed: make(chan struct{}), exited: make(chan struct{})}
	c.kill = sync.OnceFunc(func() { close(c.doomed) })
	c.handshake, c.handshakeEnd = io.Pipe()

	c.cmd = exec.Command(spec.Command[0], spec.Command[1:]...)
	if spec.Deferred != nil {
		// By now an upgrade may have put another program at that path.
		c.cmd.Path, c.cmd.Err = "/proc/self/exe", nil
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			c.cmd.Env = append(c.cmd.Env, name+"="+value)
		}
	}
	c.cmd.Env = append(c.cmd.Env, spec.Env...)
	c.cmd.ExtraFiles = []*os.File{fileSocket}
	// In a session of its own, the child has no terminal and gets no Ctrl-C.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	c.cmd.WaitDelay = exitGrace
	return c
}

// Start starts the process.
func (c *child) Start(context.Context) error {
	started := make(chan error)
	go c.run(started)
	return <-started
}

// run sees the process from start to end. It keeps its thread throughout, and the thread ends with
// it: privileges belong to a thread, and Pdeathsig fires when the thread that forked ends.
func (c *child) run(started chan<- error) {
	runtime.LockOSThread()
	defer close(c.exited)
	defer c.handshakeEnd.Close()

	stdout, stderr := &lineWriter{line: c.stdoutLine}, &lineWriter{line: c.outputLine}
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	tripwire, err := startConfined(c.cmd, c.changesUser)
	started <- err
	if err != nil {
		return
	}
	defer tripwire.Close()
	go func() {
		select {
		case <-c.doomed:
			_ = c.cmd.Process.Kill() // fails only if it has ended
		case <-c.exited:
		}
	}()

	// Until the process is reaped, no stranger can have the number of its group.
	pid := c.cmd.Process.Pid
	for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	_ = unix.Kill(-pid, unix.SIGKILL)
	_ = c.cmd.Wait() // ProcessState holds the outcome
	stdout.flush()
	stderr.flush()
}

func (c *child) stdoutLine(line string) {
	if greeting.MatchString(line) && c.greeted.CompareAndSwap(false, true) {
		fmt.Fprintln(c.handshakeEnd, line)
		return
	}
	c.outputLine(line)
}

func (c *child) outputLine(line string) {
	// What follows a Go panic's first line is only its stack.
	if last := c.lastLine.Load(); last == nil || !strings.HasPrefix(*last, "panic: ") {
		c.lastLine.Store(&line)
	}
	c.log.print(line)
}

func (c *child) started() bool { return c.cmd.Process != nil }

// awaitExit returns once the process has ended, and kills it after grace.
func (c *child) awaitExit(grace time.Duration) {
	if c.started() {
		defer time.AfterFunc(grace, c.kill).Stop()
		<-c.exited
	}
}

// lastWords says how a process ended before it could serve.
func (c *child) lastWords() string {
	if last := c.lastLine.Load(); last != nil {
		return fmt.Sprintf("%s (%v)", *last, c.cmd.ProcessState)
	}
	return fmt.Sprintf("it ended without answering as a detector (%v)", c.cmd.ProcessState)
}

// The rest of runner.Runner.

func (c *child) Wait(context.Context) error      { <-c.exited; return nil }
func (c *child) Kill(context.Context) error      { c.kill(); return nil }
func (c *child) Stdout() io.ReadCloser           { return c.handshake }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) Diagnose(context.Context) string { return "" }

func (c *child) ID() string {
	if !c.started() {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

// PluginToHost refuses TCP: batches hold passwords, and any local user can reach a port.
func (c *child) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" {
		return "", "", fmt.Errorf("it listens on %s, not on a Unix socket", network)
	}
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
