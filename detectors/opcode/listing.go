package opcode

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"weir/detectors/pe"
	"weir/detectors/x86"
)

// A Method is a way to find a file's instructions.
type Method string

const (
	// Sweep decodes each code section from start to end, as objdump does, and so takes data in it for code.
	Sweep Method = "sweep"
	// Follow decodes what control can reach from the entry point, exports, unwind data and pointers to code.
	Follow Method = "follow"
)

// Check fails unless m is one of the methods.
func (m Method) Check() error {
	if m != Sweep && m != Follow {
		return fmt.Errorf("the method is %q, not %s or %s", m, Sweep, Follow)
	}
	return nil
}

const (
	// MaxCode is how many bytes of a file's code sections are read.
	MaxCode = 16 << 20
	// padding is the length from which a run of zeros is no code.
	padding = 8
)

var le = binary.LittleEndian

// A Listing holds a file's instructions in order of address.
type Listing struct {
	Ops []x86.Op
	// Code holds the bytes of those instructions.
	Code []byte
	// Cut is set if the code sections hold more than MaxCode.
	Cut bool

	regions []region
	walk    walk
}

// A region is the part of a code section that is read.
type region struct {
	rva  uint32
	code []byte
	// first is how many bytes the regions before it hold.
	first int
}

var listings = sync.Pool{New: func() any { return new(Listing) }}

// List lends the instructions of f to use, until that returns. There are none unless it is for x86 or x86-64.
func List(f *pe.File, method Method, use func(*Listing)) {
	l := listings.Get().(*Listing)
	defer listings.Put(l)
	l.read(f, method)
	use(l)
}

func (l *Listing) read(f *pe.File, method Method) {
	l.Ops, l.Code, l.Cut = l.Ops[:0], l.Code[:0], false
	if f.COFF.Machine != pe.MachineI386 && f.COFF.Machine != pe.MachineAMD64 {
		return
	}
	size := l.findRegions(f)
	l.Ops, l.Code = slices.Grow(l.Ops, size), slices.Grow(l.Code, size)
	decoder := x86.DecoderFor(f.COFF.Machine == pe.MachineAMD64)
	if method == Follow {
		l.follow(f, decoder, size)
	} else {
		for _, r := range l.regions {
			l.sweep(r.code, decoder)
		}
	}
	clear(l.regions) // they would keep the file in memory
}

// findRegions returns their total size. Sections may overlap, so the file's size bounds it too.
func (l *Listing) findRegions(f *pe.File) (size int) {
	l.regions = l.regions[:0]
	entry := f.SectionAt(f.Optional.AddressOfEntryPoint)
	for i := range f.Sections {
		s := &f.Sections[i]
		if !s.Executable() && s != entry {
			continue
		}
		code := s.Data
		if s.VirtualSize != 0 && s != entry {
			code = code[:min(len(code), int(s.VirtualSize))]
		}
		l.Cut = l.Cut || size+len(code) > MaxCode
		if code = code[:min(len(code), min(MaxCode, len(f.Data))-size)]; len(code) > 0 {
			l.regions = append(l.regions, region{s.RVA, code, size})
			size += len(code)
		}
	}
	return size
}

func (l *Listing) sweep(code []byte, decoder *x86.Decoder) {
	ops, start := l.Ops, 0
	for at := 0; at < len(code); {
		if isPadding(code[at:]) {
			l.Code = append(l.Code, code[start:at]...)
			for at < len(code) && code[at] == 0 {
				at++
			}
			start = at
			continue
		}
		inst := decoder.Decode(code[at:])
		ops, at = append(ops, inst.Op), at+int(inst.Len)
	}
	l.Ops, l.Code = ops, append(l.Code, code[start:]...)
}

func isPadding(code []byte) bool { return len(code) >= padding && le.Uint64(code) == 0 }
