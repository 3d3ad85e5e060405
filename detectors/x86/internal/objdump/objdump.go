// Package objdump reads listings from GNU objdump, the reference for the decoder's names.
package objdump

import (
	"bufio"
	"encoding/hex"
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// Line is one instruction of a listing.
type Line struct {
	Address  uint64
	Bytes    []byte
	Mnemonic string
	// Long is set if the file's format is a 64-bit one.
	Long bool
}

var prefix = regexp.MustCompile(`^(data(16|32)|addr(16|32)|rep|repn?z|lock|bnd|notrack|[c-gs]s|rex(\.\w+)?|xacquire|xrelease|\{e?vex\})$`)

// Run calls visit for each instruction that objdump lists, given these further arguments.
func Run(visit func(Line), arguments ...string) error {
	command := exec.Command("objdump", append([]string{"-M", "intel", "--insn-width=16", "-z"}, arguments...)...)
	out, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 1<<20)
	long := false
	for lines.Scan() {
		if _, format, found := strings.Cut(lines.Text(), "file format "); found {
			long = strings.HasSuffix(format, "x86-64")
		}
		place, rest, _ := strings.Cut(lines.Text(), ":\t")
		raw, text, isInstruction := strings.Cut(rest, "\t")
		address, err := strconv.ParseUint(strings.TrimSpace(place), 16, 64)
		if code, _ := hex.DecodeString(strings.ReplaceAll(raw, " ", "")); err == nil && isInstruction {
			visit(Line{address, code, mnemonic(text), long})
		}
	}
	return errors.Join(lines.Err(), command.Wait())
}

// mnemonic returns the first word that is no prefix, without a branch hint or remark.
func mnemonic(text string) string {
	text, _, _ = strings.Cut(text, "<")
	if strings.Contains(text, "(bad)") || strings.Contains(text, "bad}") || strings.HasPrefix(text, ".byte") {
		return "(bad)"
	}
	for word := range strings.FieldsSeq(text) {
		if !prefix.MatchString(word) {
			word, _, _ = strings.Cut(word, ",")
			word, _, _ = strings.Cut(word, "(")
			return word
		}
	}
	return "(bad)"
}
