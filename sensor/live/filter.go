package live

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"unsafe"

	classic "golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var (
	accept, reject = classic.RetConstant{Val: math.MaxInt32}, classic.RetConstant{}
	// asksTheKernel finds the words whose answer is not in the frame, as the kernel shows it.
	asksTheKernel = regexp.MustCompile(`\b(vlan|inbound|outbound|ifindex)\b`)
)

// compile gives each link its program for an expression. tcpdump compiles it, so that it means just what it does there.
func (l *links) compile(expression string) (err error) {
	if strings.TrimSpace(expression) == "" {
		return nil
	}
	for _, link := range l.all {
		if link.filter, err = link.compile(expression); err != nil {
			return fmt.Errorf("filter %q: %w", expression, err)
		}
	}
	return nil
}

func (l *link) compile(expression string) ([]classic.Instruction, error) {
	framed := l.ethernet || l.loopback
	command := exec.Command("tcpdump", "-ddd", "-y", "EN10MB", "--", expression)
	if !framed {
		command = exec.Command("tcpdump", "-ddd", "-y", "RAW", "--", expression)
	} else if asksTheKernel.MatchString(expression) {
		// libpcap asks the kernel only if it has the interface open.
		command = exec.Command("tcpdump", "-ddd", "-p", "-i", l.name, "--", expression)
		command.SysProcAttr = &syscall.SysProcAttr{AmbientCaps: []uintptr{unix.CAP_NET_RAW}}
	}
	listing, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, errors.New(string(bytes.TrimSpace(failed.Stderr)))
	} else if err != nil {
		return nil, fmt.Errorf("tcpdump is needed to compile it: %w", err)
	}
	_, listing, _ = bytes.Cut(listing, []byte("\n")) // the count
	var program []classic.Instruction
	for line := range bytes.Lines(listing) {
		var raw classic.RawInstruction
		if _, err := fmt.Sscan(string(line), &raw.Op, &raw.Jt, &raw.Jf, &raw.K); err != nil {
			return nil, fmt.Errorf("tcpdump printed %q: %w", line, err)
		}
		program = append(program, adapt(raw.Disassemble(), framed))
	}
	return program, nil
}

// adapt lifts tcpdump's snap length, and has a program for bare IP skip any link header.
func adapt(instruction classic.Instruction, framed bool) classic.Instruction {
	var base uint32
	if !framed {
		base -= 0x100000 // SKF_NET_OFF
	}
	switch i := instruction.(type) {
	case classic.RetConstant:
		if i != reject {
			return accept
		}
	case classic.LoadAbsolute:
		return classic.LoadAbsolute{Off: base + i.Off, Size: i.Size}
	case classic.LoadIndirect:
		return classic.LoadIndirect{Off: base + i.Off, Size: i.Size}
	case classic.LoadMemShift:
		return classic.LoadMemShift{Off: base + i.Off}
	}
	return instruction
}

// classicFilter does the work of the eBPF program tap, but for bypass.
func (l *links) classicFilter() (program []classic.Instruction) {
	for _, link := range l.all {
		var body []classic.Instruction
		if link.loopback {
			body = append(body, classic.LoadExtension{Num: classic.ExtType}, classic.JumpIf{Cond: classic.JumpEqual, Val: unix.PACKET_OUTGOING, SkipFalse: 1}, reject)
		}
		if body = append(body, link.filter...); link.filter == nil {
			body = append(body, accept)
		}
		program = append(program, classic.LoadExtension{Num: classic.ExtInterfaceIndex},
			classic.JumpIf{Cond: classic.JumpEqual, Val: uint32(link.index.Load()), SkipTrue: 1}, classic.Jump{Skip: uint32(len(body))})
		program = append(program, body...)
	}
	return append(program, reject)
}

func (w *Wire) attachClassic(program []classic.Instruction) error {
	raw, err := classic.Assemble(program)
	if err != nil {
		return err
	}
	if len(raw) > unix.BPF_MAXINSNS {
		return fmt.Errorf("it has more than %d instructions", unix.BPF_MAXINSNS)
	}
	filter := &unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	return unix.SetsockoptSockFprog(w.socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, filter)
}
