package opcode_test

import (
	"bytes"
	"debug/elf"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"weir/detectors/opcode"
	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

var pattern = flag.String("files", "", "a pattern of PE files to time, in place of the test's own code")

// workload returns files with the size of their code sections. Speeds are of that, not of whole files.
func workload(b *testing.B) (files []*pe.File, size int64) {
	paths, err := filepath.Glob(*pattern)
	if err != nil {
		b.Fatal(err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		if f, err := pe.Parse(data); err == nil {
			files = append(files, f)
		}
	}
	if *pattern == "" {
		files = append(files, ownCode(b))
	}
	for _, f := range files {
		for _, s := range f.Sections {
			if s.Executable() {
				size += int64(min(len(s.Data), opcode.MaxCode))
			}
		}
	}
	return files, size
}

func ownCode(b *testing.B) *pe.File {
	self, err := elf.Open(os.Args[0])
	if err != nil {
		b.Fatal(err)
	}
	defer self.Close()
	text, err := self.Section(".text").Data()
	if err != nil {
		b.Fatal(err)
	}
	all := []pe.Function{{Begin: petest.FirstRVA, End: petest.FirstRVA + uint32(len(text))}}
	return build(b, petest.Image{Is64: true, Functions: all}, text)
}

// BenchmarkFeatures goes from a parsed file to the frequencies of 1,000 n-grams in each set.
func BenchmarkFeatures(b *testing.B) {
	files, size := workload(b)
	var sets []*opcode.Set
	largest := slices.MaxFunc(files, func(a, b *pe.File) int { return len(a.Data) - len(b.Data) })
	opcode.List(largest, opcode.Sweep, func(l *opcode.Listing) {
		for _, unit := range []opcode.Unit{opcode.Mnemonics, opcode.Bytes} {
			for i, tally := range l.Commonest(unit, 1000) {
				sets = append(sets, &opcode.Set{Unit: unit, N: i + 1, Grams: slices.Collect(maps.Keys(tally.Counts)), Frequencies: true})
			}
		}
	})
	for _, method := range []opcode.Method{opcode.Sweep, opcode.Follow} {
		for _, c := range []struct {
			name string
			sets []*opcode.Set
		}{{"mnemonics-2", sets[1:2]}, {"mnemonics-1..4", sets[:4]}, {"bytes-4", sets[7:]}, {"all", sets}} {
			v := parse(b, opcode.Vocabulary{Method: method, Sets: c.sets})
			b.Run(string(method)+"/"+c.name, func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					for _, f := range files {
						opcode.List(f, method, func(l *opcode.Listing) { v.Vector(l) })
					}
				}
			})
		}
	}
}

// BenchmarkHostile follows MaxCode bytes that are built to cost the most.
func BenchmarkHostile(b *testing.B) {
	image := petest.Image{}
	for name, unit := range map[string]string{
		"one-byte instructions": "50",
		"branches":              "74 7e",
		"prefixes":              "74 01 66 66 66 66 66 66 66 66 66 66 66 90",
		"pointers":              "68" + address(image, opcode.MaxCode-1) + "90",
	} {
		f := build(b, image, bytes.Repeat(code(unit), opcode.MaxCode/len(code(unit))))
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				opcode.List(f, opcode.Follow, func(*opcode.Listing) {})
			}
		})
	}
}
