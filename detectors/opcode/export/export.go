// Package export writes the opcode and family features of PE files as JSON Lines, for training.
package export

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"weir/detectors/disk"
	"weir/detectors/family"
	"weir/detectors/opcode"
	"weir/detectors/pe"
)

// Options says what to export.
type Options struct {
	// Method is ignored if there is a Vocabulary, which has its own.
	Method opcode.Method
	// Units and Top choose the commonest n-grams of each file, for want of a Vocabulary.
	Units []opcode.Unit
	Top   int
	// Vocabulary gives each file's columns instead.
	Vocabulary *opcode.Vocabulary
	// Family makes those columns the family model's.
	Family bool
}

type row struct {
	Path     string `json:"path"`
	Features string `json:"features,omitempty"`
	// Skipped says why there are no features.
	Skipped string `json:"skipped,omitempty"`
	// CodeSHA256 is the hash of the instructions, which copies with another signature or icon share.
	CodeSHA256   string                  `json:"code_sha256,omitempty"`
	Bits         int                     `json:"bits,omitempty"`
	Instructions int                     `json:"instructions,omitempty"`
	Cut          bool                    `json:"cut,omitempty"`
	Grams        map[string]opcode.Tally `json:"grams,omitempty"`
	Columns      []float32               `json:"columns,omitempty"`
}

// Write writes a line for each file, and for each file below each folder. It follows links to
// files, and links to folders if they are named.
func Write(out io.Writer, paths []string, o Options) error {
	if o.Vocabulary != nil {
		o.Method = o.Vocabulary.Method
	}
	if err := o.check(); err != nil {
		return err
	}
	lines := json.NewEncoder(out)
	for _, root := range paths {
		for file, err := range disk.Files(root) {
			if err != nil {
				return err
			}
			r := row{Path: file.Path}
			if err := o.fill(&r); err != nil {
				r.Skipped = err.Error()
			}
			if err := lines.Encode(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o Options) check() error {
	for _, unit := range o.Units {
		if err := unit.Check(); err != nil {
			return err
		}
	}
	switch {
	case o.Top < 1:
		return errors.New("the number of n-grams must be at least 1")
	case o.Family && o.Vocabulary == nil:
		return errors.New("family features need a vocabulary")
	}
	return o.Method.Check()
}

// fill maps the file, since an installer's code is a small part of it.
func (o Options) fill(r *row) error {
	info, err := os.Stat(r.Path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return pe.ErrNotPE
	}
	file, err := os.Open(r.Path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	data, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Munmap(data) }() // fails only on what is not mapped
	f, err := pe.Parse(data)
	if err != nil {
		return err
	}
	opcode.List(f, o.Method, func(l *opcode.Listing) { o.describe(r, f, l) })
	return nil
}

func (o Options) describe(r *row, f *pe.File, l *opcode.Listing) {
	if len(l.Ops) == 0 {
		r.Skipped = "no x86 or x86-64 code"
		return
	}
	sum := sha256.Sum256(l.Code)
	r.Features, r.CodeSHA256, r.Bits, r.Instructions, r.Cut = opcode.Features, hex.EncodeToString(sum[:]), 32, len(l.Ops), l.Cut
	if f.COFF.Machine == pe.MachineAMD64 {
		r.Bits = 64
	}
	switch {
	case o.Family:
		r.Features, r.Columns = family.Features, family.Vector(o.Vocabulary, f, l)
	case o.Vocabulary != nil:
		r.Columns = o.Vocabulary.Vector(l)
	default:
		r.Grams = map[string]opcode.Tally{}
		for _, unit := range o.Units {
			for i, tally := range l.Commonest(unit, o.Top) {
				r.Grams[fmt.Sprintf("%s-%d", unit, i+1)] = tally
			}
		}
	}
}
