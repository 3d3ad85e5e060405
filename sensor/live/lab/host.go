// Package lab builds small networks for tests and benchmarks. Each host is a network namespace with
// no name and no link to the outside, which goes, with its processes, when the program does. It needs root.
package lab

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Host is a network namespace, and a thread that lives in it.
type Host struct {
	// path names the namespace to ip.
	path  string
	tasks chan func()
}

func newHost() (*Host, error) {
	h, made := &Host{tasks: make(chan func())}, make(chan error)
	go h.serve(made)
	if err := <-made; err != nil {
		return nil, fmt.Errorf("make a network namespace, which needs root: %w", err)
	}
	// Without IPv6's own chatter, a link is quiet.
	h.Do(func() { _ = os.WriteFile("/proc/sys/net/ipv6/conf/default/addr_gen_mode", []byte("1"), 0) })
	return h, h.Run("ip link set lo up")
}

func (h *Host) serve(made chan<- error) {
	runtime.LockOSThread() // for good, so that the thread ends with the goroutine
	if unix.Gettid() == os.Getpid() {
		// The main thread never ends. Keep it busy until another has been found.
		found := make(chan error)
		go h.serve(found)
		err := <-found
		runtime.UnlockOSThread()
		made <- err
		return
	}
	h.path = fmt.Sprintf("/proc/%d/task/%d/ns/net", os.Getpid(), unix.Gettid())
	err := unix.Unshare(unix.CLONE_NEWNET)
	if made <- err; err == nil {
		for task := range h.tasks {
			task()
		}
	}
}

// Do calls task in the namespace. The sockets that it opens stay there.
func (h *Host) Do(task func()) {
	done := make(chan struct{})
	h.tasks <- func() {
		defer close(done)
		task()
	}
	<-done
}

// Start starts a process on the host.
func (h *Host) Start(command *exec.Cmd) (err error) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	h.Do(func() { err = command.Start() })
	return err
}

// Output runs a program to its end, and returns its standard output also beside an error.
func (h *Host) Output(program string, args ...string) ([]byte, error) {
	var out, complaints bytes.Buffer
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = &out, &complaints
	command.Env = []string{"PATH=" + os.Getenv("PATH")} // and so no proxy
	err := h.Start(command)
	if err == nil {
		err = command.Wait()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", command, err, bytes.TrimSpace(complaints.Bytes()))
	}
	return out.Bytes(), err
}

// Run runs commands, each of words between spaces, until one fails.
func (h *Host) Run(commands ...string) error {
	for _, command := range commands {
		words := strings.Fields(command)
		if _, err := h.Output(words[0], words[1:]...); err != nil {
			return err
		}
	}
	return nil
}

// Connect joins two hosts with a pair of new interfaces, and brings them up.
func (h *Host) Connect(name string, peer *Host, peerName string) error {
	if err := h.Run(fmt.Sprintf("ip link add name %s up type veth peer name %s netns %s", name, peerName, peer.path)); err != nil {
		return err
	}
	return peer.Run("ip link set dev " + peerName + " up")
}
