// Package arena keeps files in memory that a detector's process maps too, so that they reach it with no copy.
//
// The memory is used again and again, lowest addresses first. That spares the fresh pages which make
// up most of the cost of a temporary file or of a large buffer.
package arena

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// Loans are multiples of grain.
	grain = 16 << 10
	// A loan's room doubles, but grows by no more than mostSpare.
	mostSpare = 4 << 20
)

// span is the bytes from start up to end.
type span struct{ start, end int }

// Arena is safe for concurrent use. A nil one holds nothing.
type Arena struct {
	file   *os.File
	memory []byte

	mu sync.Mutex
	// free is in order, and no two of its spans touch.
	free   []span
	closed bool
}

// New returns an arena of about size bytes, which take memory only once they are used.
func New(size int) (*Arena, error) {
	size = roundUp(size)
	descriptor, err := unix.MemfdCreate("weir-files", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	a := &Arena{file: os.NewFile(uintptr(descriptor), "arena"), free: []span{{0, size}}}
	// Whoever has a descriptor can open the file anew. It must not be for writing, nor to cut it, which would crash the sensor.
	if err = cmp.Or(a.file.Truncate(int64(size)), a.file.Chmod(0o444)); err == nil {
		_, err = unix.FcntlInt(uintptr(descriptor), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		a.memory, err = unix.Mmap(descriptor, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		a.file.Close()
		return nil, err
	}
	return a, nil
}

func roundUp(n int) int { return (n + grain - 1) / grain * grain }

// File returns the file that is mapped. It is open until Close.
func (a *Arena) File() *os.File { return a.file }

// Find returns where content lies in the arena, if it does.
func (a *Arena) Find(content []byte) (offset uint64, found bool) {
	if a == nil || len(content) == 0 {
		return 0, false
	}
	offset = uint64(uintptr(unsafe.Pointer(&content[0])) - uintptr(unsafe.Pointer(unsafe.SliceData(a.memory))))
	return offset, offset < uint64(len(a.memory))
}

// Close ends the lending. Of the memory, only what is lent stays until it is returned.
func (a *Arena) Close() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.closed = true
		a.file.Close()
		a.discard(a.free...)
	}
}

// discard gives free memory back to the system, so that one stalled download does not keep all of a closed arena.
func (a *Arena) discard(spans ...span) {
	if slices.Equal(a.free, []span{{0, len(a.memory)}}) {
		_ = unix.Munmap(a.memory) // fails only on what is not a mapping
		return
	}
	// Where a page is larger than the grain, it may hold part of a loan.
	page := os.Getpagesize()
	for _, s := range spans {
		if start, end := (s.start+page-1)/page*page, s.end/page*page; start < end {
			_ = unix.Madvise(a.memory[start:end], unix.MADV_REMOVE) // failing that, it goes with the last loan
		}
	}
}

// grow returns room for size bytes and some more. It starts where held does, if what follows
// that is free. Otherwise held stays lent too. The result is empty if there is no room.
func (a *Arena) grow(held span, size int) span {
	a.mu.Lock()
	defer a.mu.Unlock()
	// No file may take all the room from the others.
	if a.closed || size > len(a.memory)/2 {
		return span{}
	}
	start, wanted := held.start, roundUp(size+min(size, mostSpare))
	i := slices.IndexFunc(a.free, func(s span) bool { return s.start == held.end && s.end >= start+size })
	if i < 0 {
		if i = slices.IndexFunc(a.free, func(s span) bool { return s.end-s.start >= wanted }); i < 0 {
			return span{}
		}
		start = a.free[i].start
	}
	end := min(a.free[i].end, start+wanted)
	if a.free[i].start = end; end == a.free[i].end {
		a.free = slices.Delete(a.free, i, i+1)
	}
	return span{start, end}
}

func (a *Arena) release(s span) {
	if s.start == s.end {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	i, _ := slices.BinarySearchFunc(a.free, s, func(x, y span) int { return x.start - y.start })
	if i < len(a.free) && a.free[i].start == s.end {
		s.end = a.free[i].end
		a.free = slices.Delete(a.free, i, i+1)
	}
	if i > 0 && a.free[i-1].end == s.start {
		a.free[i-1].end = s.end
	} else {
		a.free = slices.Insert(a.free, i, s)
	}
	if a.closed {
		a.discard(s)
	}
}

// Loan is the content of one file. It is not safe for concurrent use.
type Loan struct {
	arena *Arena
	room  *span
	size  int
}

// Lend returns an empty Loan. It must be kept for as long as its Bytes are used.
func (a *Arena) Lend() *Loan {
	l := &Loan{arena: a, room: new(span)}
	// One that is dropped by mistake would otherwise shrink the arena for the life of a sensor.
	runtime.AddCleanup(l, func(room *span) { a.release(*room) }, l.room)
	return l
}

// Append adds data, or reports that there is no room for it.
func (l *Loan) Append(data []byte) bool {
	memory := l.arena.memory
	if size := l.size + len(data); l.room.start+size > l.room.end {
		room := l.arena.grow(*l.room, size)
		if room == (span{}) {
			return false
		}
		if room.start != l.room.start {
			copy(memory[room.start:], memory[l.room.start:][:l.size])
			l.arena.release(*l.room)
		}
		*l.room = room
	}
	l.size += copy(memory[l.room.start+l.size:], data)
	return true
}

// Bytes returns the content, which is valid until the next Append or Return. The spare room is given back.
func (l *Loan) Bytes() []byte {
	start, end := l.room.start, l.room.start+roundUp(l.size)
	l.arena.release(span{end, l.room.end})
	l.room.end = end
	return l.arena.memory[start : start+l.size : start+l.size]
}

// Return empties the Loan.
func (l *Loan) Return() {
	l.arena.release(*l.room)
	*l.room, l.size = span{}, 0
}
