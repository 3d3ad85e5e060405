package x86_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"weir/detectors/x86"
	"weir/detectors/x86/internal/objdump"
)

var files = flag.String("files", "", "a pattern of programs to compare with objdump, in place of the assembler")

// An agreement counts objdump's instructions, and those that a sweep of our own finds at the
// same address with the same length and name.
type agreement struct {
	listed, same int
	differences  map[string]int
}

// compare adds what objdump lists, given these arguments.
func (a *agreement) compare(t *testing.T, long bool, arguments ...string) {
	var run []objdump.Line
	err := objdump.Run(func(line objdump.Line) {
		if n := len(run); n > 0 && run[n-1].Address+uint64(len(run[n-1].Bytes)) != line.Address {
			a.sweep(run, long)
			run = run[:0]
		}
		run, long = append(run, line), long || line.Long
	}, arguments...)
	if err != nil {
		t.Errorf("objdump %q: %v", arguments, err)
	}
	a.sweep(run, long)
}

func (a *agreement) sweep(run []objdump.Line, long bool) {
	var code []byte
	for _, line := range run {
		code = append(code, line.Bytes...)
	}
	decoder, at := x86.DecoderFor(long), 0
	for _, line := range run {
		start := int(line.Address - run[0].Address)
		for at < start {
			at += int(decoder.Decode(code[at:]).Len)
		}
		a.listed++
		switch inst := decoder.Decode(code[start:]); {
		case inst.Op.String() != line.Mnemonic || int(inst.Len) != len(line.Bytes):
			a.differences[fmt.Sprintf("% x is %s, not %s of %d bytes", line.Bytes[:min(3, len(line.Bytes))], line.Mnemonic, inst.Op, inst.Len)]++
		case at == start:
			a.same++
		}
	}
}

func (a *agreement) check(t *testing.T, least float64) {
	share := float64(a.same) / float64(a.listed)
	t.Logf("%d of %d instructions agree: %.4f%%", a.same, a.listed, 100*share)
	if a.listed < 10_000 || share < least {
		t.Errorf("want %g%% of at least 10,000", 100*least)
	}
	for difference, count := range a.differences {
		if count > a.listed/50_000 && t.Failed() {
			t.Logf("%6d × %s", count, difference)
		}
	}
}

func TestRealProgramsAgreeWithObjdump(t *testing.T) {
	paths, err := filepath.Glob(*files)
	if *files == "" {
		var assembler string
		assembler, err = exec.LookPath("as")
		paths = []string{assembler}
	}
	if err != nil {
		t.Fatal(err)
	}
	a := agreement{differences: map[string]int{}}
	for _, path := range paths {
		a.compare(t, false, "-d", path)
	}
	a.check(t, 0.999)
}

// Random bytes reach the encodings that compilers never write. The two differ on which of those are
// invalid, since the decoder ignores unused register fields.
func TestRandomBytesAgreeWithObjdump(t *testing.T) {
	code, path := make([]byte, 1<<16), filepath.Join(t.TempDir(), "random")
	_, _ = rand.NewChaCha8([32]byte{}).Read(code)
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, machine := range []string{"i386", "i386:x86-64"} {
		a := agreement{differences: map[string]int{}}
		a.compare(t, strings.HasSuffix(machine, "64"), "-D", "-b", "binary", "-m", machine, path)
		a.check(t, 0.99)
	}
}
